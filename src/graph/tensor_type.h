#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace flatout::inline graph {

enum class DType { f32, f16, bf16, f64, i8, u8, i32 };

int size_of(DType dtype);
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

// Activations are [N, H, W, C] or [N, C]. Weights put outputs first and input channels last.
using Shape = std::vector<std::int64_t>;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  std::int64_t elements() const;
  std::int64_t bytes() const;
  std::int64_t channels() const { return shape.back(); }
  // Whether there are pixels or steps between the batch and the channels.
  bool has_positions() const { return shape.size() > 2; }
  std::int64_t sample_elements() const { return elements() / shape.front(); }
  std::int64_t sample_bytes() const { return bytes() / shape.front(); }
  // How many runs of channels one sample has: H x W, or 1.
  std::int64_t sample_pixels() const { return sample_elements() / channels(); }
  TensorType with_channels(std::int64_t count) const;

  bool operator==(const TensorType&) const = default;
};

// Whether mixed precision narrows it: activations and weights, but not per-channel tensors.
bool follows_precision(const TensorType& type);

std::string to_string(const Shape& shape);      // "[32,56,56,64]"
std::string to_string(const TensorType& type);  // "f32[32,56,56,64]"

}  // namespace flatout::inline graph

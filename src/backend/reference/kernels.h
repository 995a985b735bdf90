#pragma once

#include <cmath>
#include <vector>

#include "backend/host/plain_kernel.h"
#include "ops/clamp.h"
#include "ops/unary_functions.h"
#include "ops/window.h"

namespace flatout::reference {

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

void add_conv_kernels(KernelTable& table);
void add_linear_kernels(KernelTable& table);
void add_batch_norm_kernels(KernelTable& table);
void add_gated_norm_kernels(KernelTable& table);
void add_space_to_depth_kernels(KernelTable& table);
void add_elementwise_kernels(KernelTable& table);
void add_layer_norm_kernels(KernelTable& table);
void add_attention_kernels(KernelTable& table);
void add_broadcast_kernels(KernelTable& table);
void add_pool_kernels(KernelTable& table);
void add_layout_kernels(KernelTable& table);
void add_local_response_norm_kernels(KernelTable& table);
void add_lstm_kernels(KernelTable& table);
void add_int8_kernels(KernelTable& table);
void add_update_kernels(KernelTable& table);

// The filled part of a batch, seen as rows of channels.
struct Rows {
  std::int64_t count;
  std::int64_t channels;

  Rows(const TensorType& type, const Call& call)
      : count(call.samples() * type.sample_pixels()), channels(type.channels()) {}
  std::int64_t elements() const { return count * channels; }
};

// Where the sample and channel of element `index` lie in a tensor with one number for each.
inline std::int64_t per_sample_index(const TensorType& type, std::int64_t index) {
  return index / type.sample_elements() * type.channels() + index % type.channels();
}

inline float apply_clamp(double value, Clamp clamp) {
  if (clamp != Clamp::none && value < 0) return 0;
  if (clamp == Clamp::relu6 && value > kRelu6Limit) return kRelu6Limit;
  return static_cast<float>(value);
}

inline double value_or_zero(const float* tensor, std::int64_t index) {
  return tensor != nullptr ? tensor[index] : 0;
}

inline float gated(double value, Clamp gated_by, const float* gate, std::int64_t index) {
  const bool open = gate == nullptr ||
                    (gate[index] > 0 && (gated_by != Clamp::relu6 || gate[index] < kRelu6Limit));
  return static_cast<float>(open ? value : 0);
}

double value_of(UnaryFunction function, double x);
double derivative_of(UnaryFunction function, double x);

// The gradient before a gate: that of the function if there is one, and else that of the clamp.
inline float gated(double value, Clamp gated_by, FusedFunction function, const float* gate,
                   std::int64_t index) {
  return function ? static_cast<float>(value * derivative_of(*function, gate[index]))
                  : gated(value, gated_by, gate, index);
}

// The input at `position`, after the batch norm at `terms` if there is one.
std::vector<float> normalised(const Call& call, int position, int terms, Clamp clamp = Clamp::none);

// Calls visit(input pixel, tap) for each place of the window that lies inside the input when it
// stands at `output_pixel`. Pixels count through the whole batch, and taps through the window.
template <class Visit>
void for_each_tap(const Window& window, const Shape& input, const Shape& output,
                  std::int64_t output_pixel, const Visit& visit) {
  const std::int64_t sample = output_pixel / (output[1] * output[2]);
  const std::int64_t top = output_pixel / output[2] % output[1] * window.stride - window.padding;
  const std::int64_t left = output_pixel % output[2] * window.stride - window.padding;
  for (int tap = 0; tap < window.size * window.size; ++tap) {
    const std::int64_t y = top + tap / window.size;
    const std::int64_t x = left + tap % window.size;
    if (y >= 0 && y < input[1] && x >= 0 && x < input[2]) {
      visit((sample * input[1] + y) * input[2] + x, tap);
    }
  }
}

// Writes a max pool's two outputs, given its input. Returns where in that each winner lies.
std::vector<std::int64_t> pool(const Window& window, Clamp clamp, const Call& call, const float* x);
// The gradient for a max pool's input, which is the call's output.
std::vector<double> unpool(const Window& window, const Call& call, int dy, int winners);

void compute_moments(Rows rows, const float* x, float* mean, float* variance);

struct NormInputs {
  const float* x;
  const float* mean;
  const float* variance;
  float epsilon;
};
void compute_parameter_grad(Rows rows, const NormInputs& norm, const float* dy, float* dscale,
                            float* dshift);

}  // namespace flatout::reference

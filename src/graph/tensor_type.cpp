#include "graph/tensor_type.h"

#include <array>

namespace flatout::inline graph {
namespace {

struct DTypeFacts {
  const char* name;
  int bytes;
};

DTypeFacts facts_of(DType dtype) {
  constexpr std::array<DTypeFacts, 7> kFacts{
      {{"f32", 4}, {"f16", 2}, {"bf16", 2}, {"f64", 8}, {"i8", 1}, {"u8", 1}, {"i32", 4}}};
  return kFacts[static_cast<std::size_t>(dtype)];
}

}  // namespace

int size_of(DType dtype) { return facts_of(dtype).bytes; }

bool follows_precision(const TensorType& type) {
  return type.shape.size() > 1 && (type.dtype == DType::f32 || is_half(type.dtype));
}

std::int64_t TensorType::elements() const {
  std::int64_t product = 1;
  for (const std::int64_t extent : shape) product *= extent;
  return product;
}

std::int64_t TensorType::bytes() const { return elements() * facts_of(dtype).bytes; }

TensorType TensorType::with_channels(std::int64_t count) const {
  TensorType changed = *this;
  changed.shape.back() = count;
  return changed;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) {
    if (!text.empty()) text += ',';
    text += std::to_string(extent);
  }
  return '[' + text + ']';
}

std::string to_string(const TensorType& type) {
  return facts_of(type.dtype).name + to_string(type.shape);
}

}  // namespace flatout::inline graph

#include "onnx/constants.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "onnx/unsupported.h"

namespace flatout::inline onnx {
namespace {

void append(const std::vector<float>& from, std::int64_t start, std::span<const Run> runs,
            std::vector<float>& to) {
  const Run run = runs.empty() ? Run{1, 0} : runs[0];
  for (std::int64_t step = 0; step < run.extent; ++step) {
    if (runs.size() > 1) {
      append(from, start + step * run.stride, runs.subspan(1), to);
    } else {
      to.push_back(from[start + step * run.stride]);
    }
  }
}

}  // namespace

Shape whole_numbers(const HostTensor& tensor) {
  Shape numbers;
  for (const float value : tensor.values)
    numbers.push_back(
        std::isnan(value) ? 0 : static_cast<std::int64_t>(std::clamp(value, -1e15F, 1e15F)));
  return numbers;
}

void require_moderate(const Shape& shape) {
  require(count_of(shape) <= 1 << 26, "with a huge result");
}

HostTensor gathered(const HostTensor& tensor, const View& view) {
  HostTensor result{view.shape()};
  result.values.reserve(view.elements());
  append(tensor.values, view.offset(), view.runs(), result.values);
  return result;
}

HostTensor transposed(const HostTensor& tensor, const Shape& order) {
  return gathered(tensor, View::dense(tensor.shape).transposed(order));
}

Shape broadcast_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(),
                 [](std::int64_t one, std::int64_t other) { return other == 1 ? one : other; });
  require(broadcasts_to(b, a), "with shapes that do not fit");
  return a;
}

HostTensor expanded(const HostTensor& tensor, const Shape& shape) {
  require_moderate(shape);
  return gathered(tensor, View::dense(tensor.shape).expanded(shape));
}

HostTensor joined(const std::vector<HostTensor>& parts, std::int64_t axis) {
  HostTensor result{parts[0].shape};
  result.shape[axis] = 0;
  for (const HostTensor& part : parts) {
    require(part.shape.size() == result.shape.size(), "with shapes that do not fit");
    result.shape[axis] += part.shape[axis];
    Shape widened = part.shape;
    widened[axis] = result.shape[axis];
    require(widened == result.shape, "with shapes that do not fit");
    require_moderate(result.shape);
  }
  if (count_of(result.shape) == 0) return result;
  const std::int64_t blocks = count_of({result.shape.begin(), result.shape.begin() + axis});
  for (std::int64_t block = 0; block < blocks; ++block) {
    for (const HostTensor& part : parts) {
      const std::int64_t length = std::ssize(part.values) / blocks;
      const auto first = part.values.begin() + block * length;
      result.values.insert(result.values.end(), first, first + length);
    }
  }
  return result;
}

}  // namespace flatout::inline onnx

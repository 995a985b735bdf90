#include "onnx/written_values.h"

namespace flatout::inline onnx {

std::string WrittenValues::name(ValueId value, MapLayout layout) {
  const Written& written = written_.at(value);
  const TensorType& type = graph_.type(value);
  if (written.layout == layout || !type.has_positions()) return written.name;
  std::string& other = transposed_[value];
  if (!other.empty()) return other;
  const Shape& x = type.shape;
  if (type.sample_pixels() == 1) {
    return other = out_.reshaped(written.name, layout == MapLayout::channels_last
                                                   ? Shape{-1, 1, x[3]}
                                                   : Shape{-1, x[3], 1, 1});
  }
  other = layout == MapLayout::channels_last
              ? out_.reshaped(out_.permuted(written.name, {0, 2, 3, 1}), {-1, x[1] * x[2], x[3]})
              : out_.permuted(out_.reshaped(written.name, {-1, x[1], x[2], x[3]}), {0, 3, 1, 2});
  return other;
}

}  // namespace flatout::inline onnx

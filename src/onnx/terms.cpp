#include "onnx/terms.h"

#include <algorithm>
#include <cmath>

namespace flatout::inline onnx {

Shape whole_numbers(const HostTensor& tensor) {
  Shape numbers;
  for (const float value : tensor.values)
    numbers.push_back(
        std::isnan(value) ? 0 : static_cast<std::int64_t>(std::clamp(value, -1e15F, 1e15F)));
  return numbers;
}

Term scaled(Term image, const std::string& op, const HostTensor& by) {
  const bool per_channel = image.shape.size() == 4 && by.values.size() == image.channels.size() &&
                           by.shape.size() >= 3 &&
                           by.shape[by.shape.size() - 3] == std::ssize(by.values);
  require(by.values.size() == 1 || per_channel, "with a constant");
  for (std::size_t c = 0; c < image.channels.size(); ++c) {
    const float value = by.values[per_channel ? c : 0];
    const float factor = op == "Mul" ? value : op == "Div" ? 1 / value : 1;
    Channel& channel = image.channels[c];
    channel.factor *= factor;
    channel.offset = channel.offset * factor + (op == "Add" ? value : op == "Sub" ? -value : 0);
  }
  return image;
}

Window read_window(const OnnxAttributes& given, const Shape& size, const Shape& x, bool pools) {
  const Shape strides = given.list("strides", {1, 1});
  const Shape pads = given.list("pads", Shape(4));
  const ::onnx::AttributeProto* automatic = given.find("auto_pad");
  require(automatic == nullptr || automatic->s() == "NOTSET" || automatic->s() == "VALID",
          "with auto_pad");
  require(given.list("dilations", {1, 1}) == Shape{1, 1}, "with dilation");
  require(size.size() == 2 && size[0] == size[1] && strides.size() == 2 && strides[0] == strides[1],
          "that is not square");
  require(pads.size() == 4, "that is not square");
  const auto small = [](std::int64_t value) {
    return static_cast<int>(std::clamp<std::int64_t>(value, -1, 1 << 16));
  };
  Window found{small(size[0]), small(strides[0]), small(pads[0]), given.whole("ceil_mode", 0) != 0};
  if (pads == Shape(4, pads[0])) return found;
  // More padding at the far ends may be a spelling of ceil_mode.
  found.ceil = true;
  require(pools && pads[0] == pads[1], "with uneven padding");
  const Shape y = slid(found, x, 1);
  for (const int axis : {2, 3})
    require(
        (x[axis] + found.padding + small(pads[axis]) - found.size) / found.stride + 1 == y[axis],
        "with uneven padding");
  return found;
}

Shape slid(const Window& window, const Shape& x, std::int64_t channels) {
  const Shape y = window.slide_over({1, x[2], x[3], x[1]}, channels);
  require(y[1] <= 1 << 20 && y[2] <= 1 << 20, "with a huge result");
  return {1, channels, y[1], y[2]};
}
}  // namespace flatout::inline onnx

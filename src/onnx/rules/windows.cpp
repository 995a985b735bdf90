// Convolutions, pools and padding. `pads` are always the top, left, bottom and right.

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "onnx/rules/rules.h"
#include "ops/window.h"

namespace flatout::inline onnx {
namespace {

void require_short(const Shape& lengths, std::int64_t least) {
  for (const std::int64_t length : lengths)
    require(length >= least && length <= 1 << 16,
            "with a negative or huge size, stride or padding");
}

// Without its padding.
Window square_window(const OnnxAttributes& given, const Shape& size) {
  const Shape strides = given.list("strides", {1, 1});
  require(size.size() == 2 && size[0] == size[1] && strides.size() == 2 && strides[0] == strides[1],
          "that is not square");
  require(given.list("dilations", {1, 1}) == Shape{1, 1}, "with dilation");
  require_short({size[0], strides[0]}, 1);
  // "Same" padding fixes the size of the result.
  const bool same = given.text("auto_pad", "").starts_with("SAME");
  return {static_cast<int>(size[0]), static_cast<int>(strides[0]), 0,
          !same && given.whole("ceil_mode", 0) != 0};
}

Shape pads_of(const OnnxAttributes& given, const Window& window, const Shape& stored) {
  const std::string automatic = given.text("auto_pad", "NOTSET");
  Shape pads = automatic == "NOTSET" ? given.list("pads", Shape(4)) : Shape(4);
  require(pads.size() == 4, "that is not square");
  require_short(pads, 0);
  if (automatic == "NOTSET" || automatic == "VALID") return pads;
  require(automatic == "SAME_UPPER" || automatic == "SAME_LOWER", "with an unknown auto_pad");
  for (const int axis : {0, 1}) {
    const std::int64_t extent = stored[axis + 1];
    const std::int64_t total = std::max<std::int64_t>(
        (divide_up(extent, window.stride) - 1) * window.stride + window.size - extent, 0);
    pads[axis] = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[axis + 2] = total - pads[axis];
  }
  return pads;
}

bool is_even(const Shape& pads) { return pads == Shape(4, pads[0]); }

LayerId padded(LayerList& layers, LayerId layer, const Shape& pads) {
  Shape shape = layers[layer].shape;
  shape[1] += pads[0] + pads[2];
  shape[2] += pads[1] + pads[3];
  return layers.add({"pad",
                     {layer},
                     shape,
                     fmt::format("top = {}\nleft = {}\nbottom = {}\nright = {}\n", pads[0], pads[1],
                                 pads[2], pads[3])});
}

// Even padding is the window's own, and any other takes a pad layer.
ListedLayer sliding_layer(LayerList& layers, const char* type, LayerId input, Window window,
                          const Shape& pads) {
  if (is_even(pads)) {
    window.padding = static_cast<int>(pads[0]);
  } else {
    require(!window.ceil, "with uneven padding and ceil_mode");
    input = padded(layers, input, pads);
  }
  const Shape& x = layers[input].shape;
  return {type,
          {input},
          window.slide_over(x, x.back()),
          fmt::format("size = {}\nstride = {}\npadding = {}\n{}", window.size, window.stride,
                      window.padding, window.ceil ? "ceil = true\n" : "")};
}

Term conv(NodeReader& node) {
  const LayerView x = node.feature_map(0);
  const Shape& filters = node.fixed(1)->shape;
  require(filters.size() == 4, "that is not 2-D");
  const Window window = square_window(node.attributes, {filters[2], filters[3]});
  ListedLayer layer = sliding_layer(node.layers, "conv", x.layer, window,
                                    pads_of(node.attributes, window, x.stored));
  layer.shape.back() = filters[0];
  layer.keys += fmt::format("groups = {}\n", node.attributes.whole("group", 1));
  layer.tensors[".weight"] = node.fixed(1);
  if (node.has(2)) layer.tensors[".bias"] = node.fixed(2);
  layer.origins = {node.inputs[1].name};
  return node.add(layer);
}

// Whether more padding at the far ends gives the windows of ceil_mode.
bool spells_ceil_mode(Window window, const Shape& pads, const Shape& stored) {
  if (window.ceil || is_even(pads) || pads[0] != pads[1] || pads[0] > window.size / 2) return false;
  const Shape y =
      Window{window.size, window.stride, static_cast<int>(pads[0]), true}.slide_over(stored, 1);
  return std::ranges::all_of(Shape{1, 2}, [&](std::int64_t axis) {
    const std::int64_t travel = stored[axis] + pads[0] + pads[axis + 1] - window.size;
    return travel >= 0 && travel / window.stride + 1 == y[axis];
  });
}

Term max_pool(NodeReader& node) {
  const LayerView x = node.feature_map(0);
  Window window = square_window(node.attributes, node.attributes.list("kernel_shape"));
  Shape pads = pads_of(node.attributes, window, x.stored);
  if (spells_ceil_mode(window, pads, x.stored)) {
    window.ceil = true;
    pads = Shape(4, pads[0]);
  }
  if (window == Window() && pads == Shape(4)) return node.input(0);
  // The zeros of a pad layer would win against negative numbers.
  const std::string& before = node.layers[x.layer].type;
  require(is_even(pads) || before == "relu" || before == "relu6",
          "with uneven padding, other than after a ReLU");
  return node.add(sliding_layer(node.layers, "max_pool", x.layer, window, pads));
}

Term average_pool(NodeReader& node) {
  const LayerView x = node.feature_map(0);
  const Window window = square_window(node.attributes, node.attributes.list("kernel_shape"));
  const Shape pads = pads_of(node.attributes, window, x.stored);
  if (window == Window() && pads == Shape(4)) return node.input(0);
  require(pads == Shape(4) || node.attributes.whole("count_include_pad", 0) != 0,
          "that leaves its padding uncounted");
  return node.add(sliding_layer(node.layers, "avg_pool", x.layer, window, pads));
}

Term pad(NodeReader& node) {
  const Shape all = node.numbers("pads", 1);
  require(!all.empty() && !node.has(3), "that lists its axes");
  if (all == Shape(all.size())) return node.input(0);
  require(node.attributes.text("mode", "constant") == "constant" && node.number("value", 2, 0) == 0,
          "with anything but zeros");
  require_short(all, 0);
  const LayerView x = node.viewed(0);
  const bool is_first = x.view == channels_first(x.stored);
  require(x.is_map() && all.size() == 8 && (is_first || x.view == View::dense(x.stored)),
          "on a rearranged tensor");
  const int rows = is_first ? 2 : 1;
  const int channels = is_first ? 1 : 3;
  require(all[0] + all[4] + all[channels] + all[channels + 4] == 0,
          "along other axes than height and width");
  const LayerId layer =
      padded(node.layers, x.layer, {all[rows], all[rows + 1], all[rows + 4], all[rows + 5]});
  const Shape& stored = node.layers[layer].shape;
  return layer_term(layer, is_first ? channels_first(stored) : View::dense(stored));
}

}  // namespace

Rules window_rules() {
  return {{"Conv", conv}, {"MaxPool", max_pool}, {"AveragePool", average_pool}, {"Pad", pad}};
}

}  // namespace flatout::inline onnx

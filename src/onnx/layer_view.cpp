#include "onnx/layer_view.h"

#include <algorithm>

#include "onnx/unsupported.h"

namespace flatout::inline onnx {

bool LayerView::has_channels_on(std::int64_t axis) const {
  return is_whole() && view.axes()[view.axis(axis)] == merged({{channels(), 1}});
}

Shape LayerView::stored_with(std::int64_t count) const {
  Shape shape = stored;
  shape.back() = count;
  return shape;
}

View LayerView::view_with(std::int64_t axis, std::int64_t count) const {
  std::vector<Runs> axes = view.axes();
  for (Runs& runs : axes) {
    for (Run& run : runs) run.stride = run.stride / channels() * count;
  }
  axes[view.axis(axis)] = {{count, 1}};
  return View::of_axes(axes);
}

std::optional<std::vector<float>> LayerView::per_channel(const HostTensor& constant) const {
  if (!broadcasts_to(constant.shape, view.shape())) return std::nullopt;
  if (constant.values.size() == 1) return std::vector(channels(), constant.values[0]);
  const auto longest = std::ranges::find(constant.shape, std::ssize(constant.values));
  if (longest == constant.shape.end() || !has_channels_on(longest - constant.shape.end()))
    return std::nullopt;
  return constant.values;
}

View channels_first(const Shape& stored) {
  const View view = View::dense(stored);
  return stored.size() == 4 ? view.transposed({0, 3, 1, 2}) : view;
}

LayerView as_list(LayerList& layers, const LayerView& x) {
  require(x.is_flat(), "on a tensor of this rank");
  require(x.view.has_order_of(channels_first(x.stored)), "on a rearranged tensor");
  if (!x.is_map()) return x;
  const Shape& shape = x.view.shape();
  return {layers.add({"flatten", {x.layer}, shape}), shape, View::dense(shape)};
}

}  // namespace flatout::inline onnx

// Ops that only rearrange or pick elements. They change a term's view.

#include <algorithm>
#include <numeric>
#include <set>

#include "base/arithmetic.h"
#include "onnx/constants.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

bool is_class_token(const LayerView& x) {
  return x.is_map() && x.stored[1] > 1 && x.stored[2] == 1 && x.view.offset() == 0 &&
         x.view.runs() == x.one_pixel();
}

// The node's first input through another view.
Term moved(NodeReader& node, const View& view) {
  const Term& x = node.input(0);
  if (const auto* constant = x.as<Constant>())
    return constant_term(gathered(*constant->tensor, view), constant->is_integer);
  if (x.is<Image>() || (x.is<AttentionScores>() && view.has_order_of(x.view)))
    return {x.meaning, view};
  if (const std::optional<LayerId> layer = features_of(node.layers, x).layer) {
    const LayerView picked{*layer, node.layers[*layer].shape, view};
    if (is_class_token(picked)) {
      return node.add({"class_token", {*layer}, {picked.batch(), picked.channels()}},
                      View::dense(view.shape()));
    }
  }
  return {x.meaning, view};
}

Term identity(NodeReader& node) { return node.input(0); }

Term reshape(NodeReader& node) {
  const View& view = node.input(0).view;
  Shape shape = whole_numbers(*node.fixed(1));
  if (node.attributes.whole("allowzero", 0) == 0) {
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 0) shape[axis] = view.shape()[view.axis(axis)];
    }
  }
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = view.elements() / std::max<std::int64_t>(count_of(shape), 1);
  }
  return moved(node, view.reshaped(shape));
}

Term flatten(NodeReader& node) {
  const View& view = node.input(0).view;
  const Shape& shape = view.shape();
  const std::int64_t given = node.attributes.whole("axis", 1);
  const auto cut = shape.begin() + (given == view.rank() ? given : view.axis(given));
  return moved(node, view.reshaped({count_of({shape.begin(), cut}), count_of({cut, shape.end()})}));
}

Term squeeze(NodeReader& node) {
  const View& view = node.input(0).view;
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : node.numbers("axes", 1)) axes.insert(view.axis(axis));
  Shape shape;
  for (std::int64_t axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t extent = view.shape()[axis];
    if (axes.empty() ? extent != 1 : !axes.contains(axis)) shape.push_back(extent);
  }
  return moved(node, view.reshaped(shape));
}

Term unsqueeze(NodeReader& node) {
  const View& view = node.input(0).view;
  const Shape axes = node.numbers("axes", 1);
  const View ones = View::dense(Shape(view.shape().size() + axes.size(), 1));
  std::set<std::int64_t> places;
  for (const std::int64_t axis : axes) places.insert(ones.axis(axis));
  require(places.size() == axes.size(), "that names an axis twice");
  Shape shape = view.shape();
  for (const std::int64_t place : places) shape.insert(shape.begin() + place, 1);
  return moved(node, view.reshaped(shape));
}

Term transpose(NodeReader& node) {
  const View& view = node.input(0).view;
  Shape reversed(view.shape().size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return moved(node, view.transposed(node.attributes.list("perm", reversed)));
}

// As Python slices a list.
View sliced(const View& view, std::int64_t axis, std::int64_t start, std::int64_t end,
            std::int64_t step) {
  require(step != 0, "with a step of 0");
  const std::int64_t extent = view.shape()[axis];
  const std::int64_t least = step > 0 ? 0 : -1;
  const auto inside = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, least, extent + least);
  };
  step = std::clamp(step, -extent - 1, extent + 1);
  const std::int64_t distance = (inside(end) - inside(start)) * (step > 0 ? 1 : -1);
  return view.sliced(axis, inside(start),
                     divide_up(std::max<std::int64_t>(distance, 0), std::abs(step)), step);
}

Term slice(NodeReader& node) {
  const Shape starts = node.numbers("starts", 1);
  const Shape ends = node.numbers("ends", 2);
  Shape axes = node.numbers("axes", 3);
  Shape steps = node.numbers("steps", 4);
  if (axes.empty()) {
    axes.resize(starts.size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (steps.empty()) steps.assign(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "with lists of different lengths");
  View view = node.input(0).view;
  for (std::size_t i = 0; i < starts.size(); ++i)
    view = sliced(view, view.axis(axes[i]), starts[i], ends[i], steps[i]);
  return moved(node, view);
}

Term gather(NodeReader& node) {
  const View& view = node.input(0).view;
  const std::int64_t axis = view.axis(node.attributes.whole("axis", 0));
  Shape indices = whole_numbers(*node.fixed(1));
  require(!indices.empty(), "without indices");
  bool consecutive = true;
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0) indices[i] += view.shape()[axis];
    require(indices[i] >= 0 && indices[i] < view.shape()[axis], "of an item that its input lacks");
    consecutive = consecutive && indices[i] == indices[0] + i;
  }
  Shape shape = view.shape();
  const Shape& inner = node.fixed(1)->shape;
  shape.insert(shape.erase(shape.begin() + axis), inner.begin(), inner.end());
  if (consecutive)
    return moved(node, view.sliced(axis, indices[0], std::ssize(indices)).reshaped(shape));

  const auto* constant = node.input(0).as<Constant>();
  require(constant != nullptr, "of scattered items");
  require_moderate(shape);
  std::vector<HostTensor> parts;
  for (const std::int64_t index : indices)
    parts.push_back(gathered(*constant->tensor, view.sliced(axis, index, 1)));
  return constant_term({shape, joined(parts, axis).values}, constant->is_integer);
}

Term split(NodeReader& node) {
  const View& view = node.input(0).view;
  const std::int64_t axis = view.axis(node.attributes.whole("axis", 0));
  const std::int64_t extent = view.shape()[axis];
  Shape sizes = node.numbers("split", 1);
  if (sizes.empty()) sizes.assign(node.output_count, extent / node.output_count);
  std::vector<Term> parts;
  std::int64_t first = 0;
  for (const std::int64_t size : sizes) {
    require(size >= 0 && size <= extent - first, "into parts that do not fit");
    parts.push_back(moved(node, view.sliced(axis, first, size)));
    first += size;
  }
  require(first == extent && std::ssize(parts) == node.output_count, "into parts that do not fit");
  node.later_outputs.assign(parts.begin() + 1, parts.end());
  return parts[0];
}

}  // namespace

Rules movement_rules() {
  return {{"Identity", identity},   {"Dropout", identity}, {"Reshape", reshape},
          {"Flatten", flatten},     {"Squeeze", squeeze},  {"Unsqueeze", unsqueeze},
          {"Transpose", transpose}, {"Slice", slice},      {"Gather", gather},
          {"Split", split}};
}

}  // namespace flatout::inline onnx

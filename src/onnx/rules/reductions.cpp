// Means and maxima over whole axes.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "onnx/rules/rules.h"
#include "ops/pool.h"

namespace flatout::inline onnx {
namespace {

struct Reduction {
  Runs reduced;  // in the stored order, since theirs makes no difference
  Runs kept;
  Shape shape;  // of the result
};

Reduction reduction_of(const View& view, const std::set<std::int64_t>& axes, bool keeps_axes) {
  Reduction result;
  const std::vector<Runs> all = view.axes();
  for (std::int64_t axis = 0; axis < view.rank(); ++axis) {
    const bool is_reduced = axes.contains(axis);
    Runs& runs = is_reduced ? result.reduced : result.kept;
    runs.insert(runs.end(), all[axis].begin(), all[axis].end());
    if (!is_reduced || keeps_axes) result.shape.push_back(is_reduced ? 1 : view.shape()[axis]);
  }
  std::sort(result.reduced.begin(), result.reduced.end(),
            [](const Run& a, const Run& b) { return a.stride > b.stride; });
  return {merged(result.reduced), merged(result.kept), result.shape};
}

// Whether it takes each sample and channel over all pixels from `first` on.
bool pools(const Reduction& reduction, const LayerView& x, std::int64_t first) {
  return reduction.kept == x.one_pixel() && x.view.offset() == first * x.channels() &&
         reduction.reduced == merged({{x.pixels() - first, x.channels()}});
}

// As many of the largest pools as it takes.
LayerId global_maximum(LayerList& layers, LayerId layer) {
  constexpr int kSize = MaxPool::kLargestSize;
  for (Shape shape = layers[layer].shape; shape[1] * shape[2] > 1;) {
    shape = {shape[0], divide_up(shape[1], kSize), divide_up(shape[2], kSize), shape[3]};
    layer =
        layers.add({"max_pool", {layer}, shape, fmt::format("size = {}\nceil = true\n", kSize)});
  }
  return layer;
}

Term reduced(NodeReader& node, const std::set<std::int64_t>& axes, bool keeps_axes) {
  const bool is_mean = node.op == "ReduceMean" || node.op == "GlobalAveragePool";
  const bool may_be_norm = is_mean && keeps_axes && axes.size() == 1;
  if (may_be_norm && node.reads<NormStep>()) return norm_mean(node, *axes.begin());
  const LayerView x = node.viewed(0);
  const Reduction reduction = reduction_of(x.view, axes, keeps_axes);
  const View result = View::dense(reduction.shape);
  if (pools(reduction, x, 0)) {
    if (!x.is_map()) return layer_term(x.layer, result);
    if (!is_mean) return layer_term(global_maximum(node.layers, x.layer), result);
    return node.add({"adaptive_avg_pool", {x.layer}, {x.batch(), 1, 1, x.channels()}, "size = 1\n"},
                    result);
  }
  if (is_mean && x.is_map() && x.stored[2] == 1 && pools(reduction, x, 1))
    return node.add({"patch_mean", {x.layer}, {x.batch(), x.channels()}}, result);
  require(may_be_norm && x.has_channels_on(*axes.begin()), "over other axes than height and width");
  return norm_mean(node, *axes.begin());
}

Term reduce(NodeReader& node) {
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : node.numbers("axes", 1))
    axes.insert(node.input(0).view.axis(axis));
  require(!axes.empty(), "over other axes than height and width");
  return reduced(node, axes, node.attributes.whole("keepdims", 1) != 0);
}

Term global_pool(NodeReader& node) {
  std::set<std::int64_t> axes;
  for (std::int64_t axis = 2; axis < node.input(0).view.rank(); ++axis) axes.insert(axis);
  return reduced(node, axes, true);
}

}  // namespace

Rules reduction_rules() {
  return {{"ReduceMean", reduce},
          {"ReduceMax", reduce},
          {"GlobalAveragePool", global_pool},
          {"GlobalMaxPool", global_pool}};
}

}  // namespace flatout::inline onnx

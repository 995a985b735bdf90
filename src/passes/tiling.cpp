#include "passes/tiling.h"

#include <algorithm>

#include "ops/tiling.h"
#include "passes/cuts.h"

namespace flatout::inline passes {
namespace {

// Every tile reads them again, so they have to stay in the last cache.
constexpr std::int64_t kMostWeightBytes = 8'000'000;
// Weights that serve so many pixels of a lane's tile can come from memory instead.
constexpr std::int64_t kPixelsThatHideWeights = 96;

struct TileRule {
  std::int64_t batch;
  std::int64_t cache_bytes;
  int lanes;

  bool in_lanes() const { return lanes > 1 && batch >= lanes; }
  // `sample_bytes` is that of the largest feature map.
  std::int64_t rows(std::int64_t sample_bytes) const {
    const std::int64_t cached = cache_bytes / sample_bytes;
    // With several tiles for each lane, one that is late holds the others up less.
    return std::max<std::int64_t>(1, in_lanes() ? std::min(cached, batch / 4) / lanes : cached);
  }
};

struct Stretch {
  std::optional<Cut> end;
  std::int64_t rows = 0;
};

Stretch longest_stretch(const Graph& graph, int first, const TileRule& rule) {
  const std::vector<bool> maps = feature_maps(graph);
  Stretch stretch;
  std::int64_t weight_bytes = 0;
  std::int64_t sample_bytes = 0;
  int index = first;
  for (const Cut& cut : find_cuts(graph, static_cast<int>(graph.nodes.size()))) {
    for (; index < cut.next_node; ++index) {
      const Node& node = graph.nodes[index];
      // Anything but a feature map might be read after the cut.
      if (!maps[node.outputs[0]] || node.op->fixes_batch_size()) return stretch;
      const TensorType& type = graph.type(node.outputs[0]);
      sample_bytes = std::max(sample_bytes, type.sample_bytes());
      if (rule.in_lanes() &&
          rule.rows(sample_bytes) * type.sample_pixels() >= kPixelsThatHideWeights)
        continue;
      for (const ValueId input : node.inputs) {
        if (input != kNoValue && !maps[input]) weight_bytes += graph.type(input).bytes();
      }
    }
    if (weight_bytes > kMostWeightBytes) break;
    stretch = {cut, rule.rows(sample_bytes)};
  }
  return stretch;
}

}  // namespace

void tile_first_layers(Graph& graph, ValueId pixels, std::int64_t cache_bytes, int lanes) {
  const auto first =
      static_cast<int>(std::ranges::count(graph.nodes, Phase::prepare, &Node::phase));
  const std::int64_t batch = graph.type(pixels).shape[0];
  const TileRule rule{batch, cache_bytes, lanes};
  const auto [end, rows] = longest_stretch(graph, first, rule);
  // One node alone hands nothing on through the cache.
  if (!end || end->next_node == first + 1 || (!rule.in_lanes() && batch < 3 * rows)) return;

  Node take{std::make_shared<TakeRows>(rows, rule.in_lanes()), "tile", {pixels}};
  graph.complete_outputs(take);
  const Value whole = graph.values[end->value];
  const ValueId part = graph.declare(whole.name, whole.type, Storage::temporary);
  for (int index = first; index < end->next_node; ++index) {
    Node& node = graph.nodes[index];
    std::ranges::replace(node.inputs, pixels, take.outputs[0]);
    std::ranges::replace(node.outputs, end->value, part);
    for (const ValueId output : node.outputs) graph.values[output].type.shape[0] = rows;
  }
  graph.nodes.insert(graph.nodes.begin() + end->next_node,
                     {std::make_shared<PutRows>(batch), "tile", {part}, {end->value}});
  graph.nodes.insert(graph.nodes.begin() + first, take);
}

}  // namespace flatout::inline passes

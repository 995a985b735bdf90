#include "passes/space_to_depth.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/conv.h"
#include "ops/space_to_depth.h"

namespace flatout::inline passes {

void block_the_stem(Graph& graph, const SupportQuery& supported) {
  constexpr int kTensorCoreChannels = 8;
  rewrite_links(graph, supported, [&](const Link& link) -> std::vector<Node> {
    const auto* normalize = link.producer.as<Normalize>();
    const auto* conv = link.consumer.as<Conv>();
    if (normalize == nullptr || conv == nullptr || !link.exclusive) return {};
    const Window& window = conv->window;
    if (!is_half(normalize->dtype) || link.position != Conv::kX || conv->groups > 1 ||
        window.stride == 1 || window.size < window.stride) {
      return {};
    }
    const auto size = static_cast<int>(divide_up(window.size, window.stride));
    const auto channels = static_cast<int>(round_up(
        graph.type(link.value()).channels() * window.stride * window.stride, kTensorCoreChannels));
    const Shape y = graph.type(link.consumer.outputs[Conv::kY]).shape;
    const Blocking pixel_blocks{window.stride, window.padding, static_cast<int>(y[1]) + size - 1,
                                static_cast<int>(y[2]) + size - 1, channels};
    Node pixels{std::make_shared<NormalizeToBlocks>(*normalize, pixel_blocks), link.producer.name,
                link.producer.inputs};
    const ValueId weight = link.consumer.inputs[Conv::kWeight];
    const bool constant = std::ranges::any_of(graph.nodes, [&](const Node& node) {
      return node.phase == Phase::prepare && std::ranges::count(node.outputs, weight) > 0;
    });
    Node filters{
        std::make_shared<FiltersToBlocks>(Blocking{window.stride, 0, size, size, channels}),
        link.consumer.name,
        {weight},
        {},
        constant ? Phase::prepare : Phase::compute};
    if (!supported(graph.signature(pixels))) return {};
    graph.complete_outputs(pixels);
    graph.complete_outputs(filters);
    Node blocked = with_changed_op<Conv>(link.consumer, [&](Conv& op) { op.window = {size}; });
    blocked.set_input(Conv::kX, pixels.outputs[0]);
    blocked.set_input(Conv::kWeight, filters.outputs[0]);
    return {pixels, filters, blocked};
  });
  std::stable_partition(graph.nodes.begin(), graph.nodes.end(),
                        [](const Node& node) { return node.phase == Phase::prepare; });
}

}  // namespace flatout::inline passes

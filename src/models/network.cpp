#include "models/network.h"

#include <array>
#include <set>

namespace flatout {

std::string_view type_name(const LayerKind& kind) {
  constexpr std::array<std::string_view, std::variant_size_v<LayerKind>> kNames{
      "conv",
      "linear",
      "batch_norm",
      "relu",
      "local_response_norm",
      "max_pool",
      "avg_pool",
      "adaptive_avg_pool",
      "global_avg_pool",
      "dropout",
      "add",
      "concat",
      "flatten",
      "lstm",
      "aux_loss"};
  const auto* relu = std::get_if<ReluLayer>(&kind);
  return relu != nullptr && relu->activation == Activation::relu6 ? "relu6" : kNames[kind.index()];
}

Network connected(Network network) {
  std::string before = kInputName;
  for (Layer& layer : network) {
    if (layer.inputs.empty()) layer.inputs = {before};
    before = layer.name;
  }
  return network;
}

std::vector<bool> layers_in_use(const Network& network, bool auxiliary) {
  std::vector<bool> used(network.size());
  std::set<std::string> needed{network.back().name};
  for (std::size_t index = network.size(); index-- > 0;) {
    const Layer& layer = network[index];
    used[index] = needed.contains(layer.name) ||
                  (auxiliary && std::holds_alternative<AuxiliaryLossLayer>(layer.kind));
    if (used[index]) needed.insert(layer.inputs.begin(), layer.inputs.end());
  }
  return used;
}

}  // namespace flatout

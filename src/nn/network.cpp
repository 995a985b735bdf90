#include "nn/network.h"

#include <set>

namespace flatout::inline nn {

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
    used[index] = needed.contains(layer.name) || (auxiliary && layer.kind.facts().ends_branch);
    if (used[index]) needed.insert(layer.inputs.begin(), layer.inputs.end());
  }
  return used;
}

}  // namespace flatout::inline nn

#include "nn/network.h"

#include <algorithm>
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

std::vector<int> blocks_before_head(const Network& network) {
  const bool marked = std::ranges::any_of(network, &Layer::starts_block);
  std::vector<int> distances(network.size());
  int distance = 0;
  for (std::size_t index = network.size(); index-- > 0;) {
    const Layer& layer = network[index];
    distances[index] = layer.in_head() ? 0 : distance;
    if (marked ? layer.starts_block : layer.kind.facts().can_be_head) ++distance;
  }
  return distances;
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

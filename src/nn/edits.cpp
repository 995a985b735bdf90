#include "nn/edits.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace flatout::inline nn {
namespace {

[[noreturn]] void refuse(const Layer& layer, const std::string& problem) {
  reject("{}: {} \"{}\": {}", layer.place, layer.kind.type().name, layer.name, problem);
}

Network::iterator find_layer(Network& network, const std::string& name, const std::string& place) {
  const auto found = std::ranges::find(network, name, &Layer::name);
  if (found == network.end()) {
    reject("{}: there is no layer \"{}\"; `flatout summary` lists a network's layers", place, name);
  }
  return found;
}

// Those that read `from` now read `to`.
void redirect(Network::iterator first, Network::iterator last, const std::string& from,
              const std::string& to) {
  for (; first != last; ++first) std::ranges::replace(first->inputs, from, to);
}

void remove_layer(Network& network, const std::string& name, const std::string& place) {
  const auto layer = find_layer(network, name, place);
  redirect(layer + 1, network.end(), name, layer->inputs[0]);
  network.erase(layer);
}

void replace_layer(Network& network, const std::string& name, Layer layer) {
  const auto old = find_layer(network, name, layer.place);
  if (layer.inputs.empty()) layer.inputs = old->inputs;
  redirect(old + 1, network.end(), name, layer.name);
  *old = std::move(layer);
}

// Whatever read the layer before it now reads the new one, so a chain can grow in place.
void insert_layer(Network& network, const std::string& before, Layer layer) {
  const auto place =
      before == kInputName ? network.begin() : find_layer(network, before, layer.place) + 1;
  if (layer.inputs.empty()) layer.inputs = {before};
  redirect(place, network.end(), before, layer.name);
  network.insert(place, std::move(layer));
}

Layer sized(Layer layer, int classes) {
  if (!layer.per_class) return layer;
  if (auto* conv = layer.kind.as<ConvLayer>()) conv->filters = classes;
  if (auto* linear = layer.kind.as<LinearLayer>()) linear->outputs = classes;
  return layer;
}

void check_inputs(const Layer& layer, const std::set<std::string>& earlier) {
  for (const std::string& input : layer.inputs) {
    if (!earlier.contains(input)) {
      refuse(layer, fmt::format(R"(it reads "{}", but that must be an earlier layer or "{}")",
                                input, kInputName));
    }
  }
  const bool joins = layer.kind.facts().joins;
  if (joins == (layer.inputs.size() == 1)) {
    refuse(layer,
           fmt::format("it has {} input{}, but takes {}", layer.inputs.size(), joins ? "" : "s",
                       joins ? R"(two or more: inputs = ["a", "b"])" : "one"));
  }
}

// Drops what the edits have cut off from the base, but a user's own loose layer is a mistake.
Network pruned(const Network& network) {
  const std::vector<bool> used = layers_in_use(network, true);
  Network kept;
  for (std::size_t index = 0; index < network.size(); ++index) {
    if (used[index]) {
      kept.push_back(network[index]);
    } else if (!network[index].place.empty()) {
      refuse(network[index], "nothing reads it; name it in a later layer's inputs, or delete it");
    }
  }
  return kept;
}

}  // namespace

Network apply(const Edits& edits, Network base, int classes) {
  const bool derived = !base.empty();
  Network network = connected(std::move(base));
  for (const std::string& name : edits.removed) remove_layer(network, name, edits.removed_place);

  std::string latest = network.empty() ? kInputName : network.back().name;
  for (const Edit& edit : edits.layers) {
    Layer layer = sized(edit.layer, classes);
    layer.added = derived;
    const bool taken = layer.name == kInputName ||
                       std::ranges::find(network, layer.name, &Layer::name) != network.end();
    if (taken && layer.name != edit.replace) {
      refuse(layer, fmt::format("that name is taken; choose another{}",
                                derived ? ", or add replace = \"" + layer.name + '"' : ""));
    }
    if (!edit.replace.empty()) {
      replace_layer(network, edit.replace, std::move(layer));
    } else {
      insert_layer(network, edit.after.empty() ? latest : edit.after, std::move(layer));
    }
    latest = edit.layer.name;
  }
  if (network.empty()) reject("{} has no layers; start each with a line [[layer]]", edits.source);

  std::set<std::string> earlier{kInputName};
  for (const Layer& layer : network) {
    check_inputs(layer, earlier);
    const bool ends_branch = layer.kind.facts().ends_branch;
    const auto reads_it = [&](const Layer& other) {
      return std::ranges::find(other.inputs, layer.name) != other.inputs.end();
    };
    if (ends_branch && (&layer == &network.back() || std::ranges::any_of(network, reads_it))) {
      refuse(layer, "it ends a side branch, so a layer must follow whose inputs name the main one");
    }
    earlier.insert(layer.name);
  }
  network = pruned(network);
  for (Layer& layer : network) {
    if (layer.place.empty()) layer.place = edits.source;
  }
  // The last layer with weights is the head, even if the file gives its size as a number.
  const auto head = std::find_if(network.rbegin(), network.rend(),
                                 [](const Layer& layer) { return layer.kind.facts().can_be_head; });
  if (head == network.rend()) {
    reject(
        "{} has no linear or conv layer; finish with a linear one that has outputs = \"classes\"",
        edits.source);
  }
  head->per_class = true;
  return network;
}

}  // namespace flatout::inline nn

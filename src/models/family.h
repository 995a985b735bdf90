#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/architecture.h"

namespace flatout::inline models {

// Networks that are made the same way. Each has a file in families/, and is in the list there.
struct Family {
  // Model files name these, so their layers must never change.
  std::vector<Architecture> presets;
  // For a preset's name, a JSON object: each argument of timm's version of it, with a list of the
  // values that give the same network as ours. Any other argument in a config.json is refused.
  std::function<std::string(const std::string& preset)> timm_arguments;
};

// What the families' files share.
inline Window same_size(int size, int stride = 1) { return {size, stride, size / 2}; }

inline Layer class_scores(std::string name, int classes) {
  return {.name = std::move(name), .kind = LinearLayer{classes}, .per_class = true};
}

// An Architecture::make for layers that do not depend on the input: make(choices..., classes).
template <class Make, class... Choices>
auto for_any_input(Make make, Choices... choices) {
  return [=](const Preprocessing& /*input*/, int classes, const Variant& /*variant*/) {
    return make(choices..., classes);
  };
}

// Layers that torchvision writes as two numbered lists, with an adaptive pool between them.
Network features_and_classifier(const std::vector<LayerKind>& features, int pooled_size,
                                const std::vector<LayerKind>& classifier, int classes);

// A linear layer and its ReLU.
void add_hidden_layer(Network& network, const std::string& name, int units);

// A preset that starts from torchvision's weights in `file`, whose photos were resized to
// `short_side`.
Architecture torchvision_preset(const std::string& name, const std::string& file,
                                decltype(Architecture::make) make, int least_size,
                                int short_side = 256);

// A preset for photos that starts from timm's weights of this tag, all of which are under
// Apache 2.0.
Architecture timm_preset(const std::string& name, const std::string& tag,
                         decltype(Architecture::make) make, double crop_fraction, int size = 224);

// Ends a residual branch with its drop path, and adds `shortcut` to it. `depth` goes from 0 in the
// first block to 1 in the last.
void add_shortcut(Network& network, const std::string& block, const std::string& number,
                  const std::string& shortcut, double depth);

// How timm prepares images for its ResNets, at 224 pixels.
Preprocessing imagenet_preprocessing();

}  // namespace flatout::inline models

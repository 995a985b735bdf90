#pragma once

#include <any>
#include <string>
#include <vector>

#include "nn/layer_types.h"
#include "nn/layers.h"

namespace flatout::inline nn {

template <class T>
concept LayerSettings = std::is_aggregate_v<T> && requires(const T& settings) {
  layer_type(settings.type());
};

// A layer's type with its settings, which are one of the structs of layers.h.
class LayerKind {
 public:
  template <LayerSettings Settings>
  LayerKind(const Settings& settings) : type_(&layer_type(settings.type())), settings_(settings) {}

  const LayerType& type() const { return *type_; }
  const LayerFacts& facts() const { return type_->facts; }
  // Null if the layer is of another type.
  template <class Settings>
  Settings* as() {
    return std::any_cast<Settings>(&settings_);
  }
  template <class Settings>
  const Settings* as() const {
    return std::any_cast<Settings>(&settings_);
  }

 private:
  const LayerType* type_;
  std::any settings_;
};

// What layers call the image.
constexpr const char* kInputName = "input";

struct Layer {
  std::string name;  // its tensors are NAME.weight and so on
  LayerKind kind;
  std::vector<std::string> inputs;  // names of earlier layers; none means the one just before

  bool per_class = false;     // it has an output for each class
  bool added = false;         // the published weights of the network's backbone lack it
  std::string place;          // such as "net.toml, line 7", if a user wrote it
  bool starts_block = false;  // for --layer-decay

  // The head is what fine-tuning has to learn anew.
  bool in_head() const { return per_class || added; }
  // What a message about the layer starts with.
  std::string place_prefix() const { return place.empty() ? "" : place + ": "; }
};

// The last layer gives the class scores.
using Network = std::vector<Layer>;

// Spells out the inputs that were left to mean the layer before.
Network connected(Network network);

// For each layer, how many blocks lie between it and the head. Where no layer starts a block, each
// convolution and linear layer does.
std::vector<int> blocks_before_head(const Network& network);

// Whether the class scores depend on each layer of a connected network, or with `auxiliary`,
// whether any loss does.
std::vector<bool> layers_in_use(const Network& network, bool auxiliary);

}  // namespace flatout::inline nn

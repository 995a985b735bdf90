#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "flatout/classes.h"
#include "image/preprocessing.h"
#include "models/built_in.h"
#include "models/forward_graph.h"
#include "store/safetensors.h"

namespace flatout {

// All about a model but its weights.
struct ModelSpec {
  const BuiltIn* network = nullptr;
  Preprocessing preprocessing;
  std::vector<ClassLabel> classes;

  Network layers() const { return network->make(preprocessing, static_cast<int>(classes.size())); }
  ForwardGraph forward(int batch_size, Mode mode) const {
    return build_forward_graph(layers(), preprocessing, batch_size, mode);
  }
  std::vector<Parameter> parameters() const { return forward(1, Mode::inference).parameters; }
};

// By name, in PyTorch's layouts.
using Weights = std::map<std::string, HostTensor>;

struct Model {
  ModelSpec spec;
  Weights weights;
  std::int64_t steps_trained = 0;
};

// timm's recipe for its ResNets, at 224 pixels.
Preprocessing imagenet_preprocessing();

// Classes named "0", "1" and so on.
std::vector<ClassLabel> numbered_classes(std::int64_t count);

// Gives each parameter that has no tensor yet its initial values: a pure function of the seed and
// its name.
void initialize_missing(Model& model, std::uint64_t seed);

// Each tensor that is missing, unexpected or of another shape, in words.
std::vector<std::string> mismatches(const ModelSpec& spec, const Weights& weights);

// Throws InputError, naming `source`, unless the weights fit exactly and are all finite.
void check_weights(const Model& model, const std::string& source);

}  // namespace flatout

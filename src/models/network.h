#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/elementwise.h"
#include "ops/lstm.h"
#include "ops/window.h"

namespace flatout {

struct ConvLayer {
  static constexpr int kDepthwise = 0;  // as `groups`, and as `filters`: the input's channels

  int filters = 0;
  Window window;
  bool bias = false;
  int groups = 1;
};

struct LinearLayer {
  int outputs = 0;
  bool bias = true;
};

struct BatchNormLayer {
  float epsilon = 1e-5F;
  float initial_scale = 1;
};

struct ReluLayer {
  Activation activation = Activation::relu;
};

struct LocalResponseNormLayer {
  int size = 5;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float k = 1;
};

struct MaxPoolLayer {
  Window window;
};

struct AveragePoolLayer {
  Window window;
};

struct AdaptiveAveragePoolLayer {
  int size = 1;
};

struct DropoutLayer {
  float rate = 0.5F;
};

struct LstmLayer {
  int units = 0;
  LstmOver over = LstmOver::positions;
  bool whole_sequence = false;
};

// Ends a side branch that has class scores of its own. Such a branch runs only in training.
struct AuxiliaryLossLayer {
  float weight = 0.3F;
};

struct GlobalAveragePoolLayer {};
struct AddLayer {};
struct ConcatLayer {};
struct FlattenLayer {};

using LayerKind =
    std::variant<ConvLayer, LinearLayer, BatchNormLayer, ReluLayer, LocalResponseNormLayer,
                 MaxPoolLayer, AveragePoolLayer, AdaptiveAveragePoolLayer, GlobalAveragePoolLayer,
                 DropoutLayer, AddLayer, ConcatLayer, FlattenLayer, LstmLayer, AuxiliaryLossLayer>;

// As network files spell it.
std::string_view type_name(const LayerKind& kind);

// What layers call the image.
constexpr const char* kInputName = "input";

struct Layer {
  std::string name;  // its tensors are NAME.weight and so on
  LayerKind kind;
  std::vector<std::string> inputs;  // names of earlier layers; none means the one just before

  bool per_class = false;  // it has an output for each class
  bool added = false;      // the published weights of the network's family lack it
  std::string place;       // such as "net.toml, line 7", if a user wrote it

  // The head is what fine-tuning has to learn anew.
  bool in_head() const { return per_class || added; }
};

// The last layer gives the class scores.
using Network = std::vector<Layer>;

// Spells out the inputs that were left to mean the layer before.
Network connected(Network network);

// Whether the class scores depend on each layer of a connected network, or with `auxiliary`,
// whether any loss does.
std::vector<bool> layers_in_use(const Network& network, bool auxiliary);

}  // namespace flatout

#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ops/window.h"

namespace flatout {

struct ConvLayer {
  int filters = 0;
  Window window;
  bool bias = false;
};

struct LinearLayer {
  int outputs = 0;
};

struct BatchNormLayer {
  float epsilon = 1e-5F;
  float initial_scale = 1;
};

struct MaxPoolLayer {
  Window window;
};

struct ReluLayer {};
struct AddLayer {};
struct GlobalAveragePoolLayer {};

using LayerKind = std::variant<ConvLayer, LinearLayer, BatchNormLayer, MaxPoolLayer, ReluLayer,
                               AddLayer, GlobalAveragePoolLayer>;

struct Layer {
  std::string name;  // its tensors are NAME.weight and so on
  LayerKind kind;
  std::vector<std::string> inputs;  // names of earlier layers; none means the one just before
};

// The last layer is the head, which has one output for each class.
using Network = std::vector<Layer>;

}  // namespace flatout

#pragma once

#include <string_view>

#include "ops/clamp.h"
#include "ops/lstm.h"
#include "ops/unary_functions.h"
#include "ops/window.h"

// The settings of each type of layer. `type` is its name in network files, and finds its row in the
// table of layer_types.cpp.
namespace flatout::inline nn {

struct ConvLayer {
  static constexpr int kDepthwise = 0;  // as `groups`, and as `filters`: the input's channels

  int filters = 0;
  Window window;
  bool bias = false;
  int groups = 1;

  static std::string_view type() { return "conv"; }
};

struct LinearLayer {
  int outputs = 0;
  bool bias = true;

  static std::string_view type() { return "linear"; }
};

struct BatchNormLayer {
  float epsilon = 1e-5F;
  float initial_scale = 1;

  static std::string_view type() { return "batch_norm"; }
};

struct ReluLayer {
  Clamp clamp = Clamp::relu;

  std::string_view type() const { return clamp == Clamp::relu6 ? "relu6" : "relu"; }
};

struct UnaryLayer {
  UnaryFunction function;

  std::string_view type() const { return unary_name(function); }
};

struct LocalResponseNormLayer {
  int size = 5;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float k = 1;

  static std::string_view type() { return "local_response_norm"; }
};

struct MaxPoolLayer {
  Window window;

  static std::string_view type() { return "max_pool"; }
};

struct AveragePoolLayer {
  Window window;

  static std::string_view type() { return "avg_pool"; }
};

struct AdaptiveAveragePoolLayer {
  int size = 1;

  static std::string_view type() { return "adaptive_avg_pool"; }
};

struct GlobalAveragePoolLayer {
  static std::string_view type() { return "global_avg_pool"; }
};

struct DropoutLayer {
  float rate = 0.5F;

  static std::string_view type() { return "dropout"; }
};

struct AddLayer {
  static std::string_view type() { return "add"; }
};

struct ConcatLayer {
  static std::string_view type() { return "concat"; }
};

struct FlattenLayer {
  static std::string_view type() { return "flatten"; }
};

struct LstmLayer {
  int units = 0;
  LstmOver over = LstmOver::positions;
  bool whole_sequence = false;

  static std::string_view type() { return "lstm"; }
};

// Ends a side branch that has class scores of its own. Such a branch runs only in training.
struct AuxiliaryLossLayer {
  float weight = 0.3F;

  static std::string_view type() { return "aux_loss"; }
};

}  // namespace flatout::inline nn

#pragma once

#include <optional>
#include <string_view>

#include "ops/clamp.h"
#include "ops/lstm.h"
#include "ops/mix_rows.h"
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
  float initial_deviation = 0;  // of its weights; 0: as in torchvision

  static std::string_view type() { return "conv"; }
};

struct LinearLayer {
  int outputs = 0;
  bool bias = true;
  bool per_position = false;    // it works on the channels of each pixel or token
  float initial_deviation = 0;  // of its weights; 0: as in PyTorch

  static std::string_view type() { return "linear"; }
};

struct BatchNormLayer {
  float epsilon = 1e-5F;
  float initial_scale = 1;

  static std::string_view type() { return "batch_norm"; }
};

struct LayerNormLayer {
  float epsilon = 1e-5F;

  static std::string_view type() { return "layer_norm"; }
};

struct LayerScaleLayer {
  float initial = 1e-5F;

  static std::string_view type() { return "layer_scale"; }
};

// Takes the queries, keys and values side by side, as one linear layer makes them.
struct AttentionLayer {
  int heads = 1;

  static std::string_view type() { return "attention"; }
};

// Lines up a map's pixels behind a class token, and adds a table of positions.
struct TokensLayer {
  static constexpr const char* kClassToken = "cls_token";
  static constexpr const char* kPositions = "pos_embed";
  std::optional<Grid> grid;  // of the stored table, if that is not the map's own size
  bool antialias = true;     // how the table is then resampled

  static std::string_view type() { return "tokens"; }
};

// The first token, or the mean of the others.
struct TokenPoolLayer {
  bool of_patches = false;

  std::string_view type() const { return of_patches ? "patch_mean" : "class_token"; }
};

// With zeros.
struct PadLayer {
  int top = 0;
  int left = 0;
  int bottom = 0;
  int right = 0;

  static std::string_view type() { return "pad"; }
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

// Dropout of whole samples, at the end of a residual branch.
struct DropPathLayer {
  float rate = 0;
  float share = 0;  // of --drop-path, which is added to the rate

  static std::string_view type() { return "drop_path"; }
};

// A feature map times one number for each of its channels, which another layer has computed.
struct MultiplyLayer {
  static std::string_view type() { return "multiply"; }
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
  bool bidirectional = false;

  static std::string_view type() { return "lstm"; }
};

// Lines up the feature vectors of each clip's frames as one sequence.
struct FramesLayer {
  static std::string_view type() { return "frames"; }
};

// Three numbers for each feature of a sequence: its mean, how much it changes from step to step,
// and its trend.
struct MotionLayer {
  static std::string_view type() { return "motion"; }
};

// Ends a side branch that has class scores of its own. Such a branch runs only in training.
struct AuxiliaryLossLayer {
  float weight = 0.3F;

  static std::string_view type() { return "aux_loss"; }
};

}  // namespace flatout::inline nn

#pragma once

#include "models/model.h"
#include "ops/update.h"
#include "passes/rewriter.h"

namespace flatout {

constexpr const char* kTotalsName = "totals";

// What of a training recipe is compiled into the step.
struct StepRecipe {
  Optimize::Method method = Optimize::Method::sgd;
  double momentum = 0.9;
  double weight_decay = 0;
  double label_smoothing = 0;
  double head_rate_factor = 1;
};

struct Fusion {
  bool enabled = true;
  SupportQuery supported;
};

// Forward, backward and update.
struct StepGraph {
  ForwardGraph forward;
  ValueId labels = kNoValue;
  ValueId other_labels = kNoValue;
  ValueId other_shares = kNoValue;
  std::vector<Parameter> trained;
  std::vector<ValueId> gradients;  // of those
};

StepGraph build_step_graph(const ModelSpec& spec, int batch_size, const StepRecipe& recipe,
                           const Fusion& fusion);

ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Fusion& fusion);

}  // namespace flatout

#pragma once

#include <map>
#include <set>

#include "models/model.h"
#include "ops/loss.h"
#include "ops/update.h"
#include "passes/rewriter.h"

namespace flatout {

constexpr const char* kTotalsName = "totals";
constexpr const char* kAverageSuffix = ":average";

// What of a training recipe is compiled into the step.
struct StepRecipe {
  Optimize optimizer;  // without its lists, which come from the two members below
  double weight_decay = 0;
  std::map<std::string, double> rate_factors;  // by layer; 1 for the others
  std::set<std::string> frozen;                // layers
  LossTerms loss;
  double average_decay = 0;  // 0: no averaging
  bool accumulates = false;  // a batch may have more samples than the graph has rows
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
  // What the optimizer and the averaging remember, each shaped like a parameter.
  std::vector<Parameter> memory;
};

StepGraph build_step_graph(const ModelSpec& spec, int rows, const StepRecipe& recipe,
                           const Fusion& fusion);

ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Fusion& fusion);

}  // namespace flatout

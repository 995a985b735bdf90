#pragma once

#include <map>
#include <set>

#include "models/model.h"
#include "ops/loss.h"
#include "ops/update.h"
#include "passes/distribute.h"
#include "passes/rewriter.h"

namespace flatout {

constexpr const char* kTotalsName = "totals";
constexpr const char* kLossScaleName = ":loss_scale";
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
  RankPlan ranks;
  int recomputation = 0;  // a level of the pass
};

// What of the device shapes a graph.
struct Target {
  bool fusion = true;
  SupportQuery supported;
  DType dtype = DType::f32;
  std::int64_t cache_bytes = 0;  // that inference should keep its feature maps in; 0: no tiles
};

// Forward, backward and update.
struct StepGraph {
  ForwardGraph forward;
  ValueId labels = kNoValue;
  ValueId other_labels = kNoValue;
  ValueId other_shares = kNoValue;
  ValueId rank_shares = kNoValue;  // with synchronised batch norm
  bool scales_loss = false;
  std::vector<Parameter> trained;
  std::vector<ValueId> gradients;  // of those: this rank's own, times the loss scale
  // What the optimizer and the averaging remember, each shaped like a parameter.
  std::vector<Parameter> memory;
  // By name, those of them that each rank keeps only a flat part of.
  std::map<std::string, Parts> divided;
};

StepGraph build_step_graph(const ModelSpec& spec, int rows, const StepRecipe& recipe,
                           const Target& target);

// In fp32 and with every fusion, whatever the device: the form that quantization refers to.
ForwardGraph build_fused_graph(const ModelSpec& spec, int batch_size);

ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Target& target);

}  // namespace flatout

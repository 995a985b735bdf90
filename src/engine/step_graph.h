#pragma once

#include <map>
#include <set>

#include "models/model.h"
#include "ops/loss.h"
#include "ops/update.h"
#include "passes/distribute.h"
#include "passes/rewriter.h"
#include "tasks/task.h"

namespace flatout::inline engine {

constexpr const char* kTotalsName = "totals";
constexpr const char* kLossScaleName = ":loss_scale";
constexpr const char* kAverageSuffix = ":average";

// The settings of a run that are compiled into its step.
struct StepSettings {
  Optimize optimizer;  // without its lists, which come from the two members below
  double weight_decay = 0;
  std::map<std::string, double> rate_factors;  // by layer; 1 for the others
  std::set<std::string> frozen;                // layers
  LossTerms loss;
  float drop_path = 0;
  double average_decay = 0;  // 0: no averaging
  bool accumulates = false;  // a batch may have more samples than the graph has rows
  RankPlan ranks;
  int recomputation = 0;    // a level of passes/recompute.h
  std::string start_after;  // if set, the step takes this frozen layer's output in place of pixels
  bool forms_every_gradient = false;  // even those that the update could do without
};

// The properties of the device that the passes depend on.
struct Target {
  bool fusion = true;
  SupportQuery supported;
  DType dtype = DType::f32;
  std::int64_t cache_bytes = 0;  // the CPU cache that inference tiles its batch for; 0: no tiles
  int lanes = 1;                 // the threads that may each take tiles of their own
};

// Forward, backward and update.
struct StepGraph {
  ForwardGraph forward;
  const Task* task = nullptr;
  std::vector<ValueId> targets;
  ValueId rank_shares = kNoValue;  // with synchronised batch norm
  bool scales_loss = false;
  std::vector<Parameter> trained;
  std::vector<ValueId>
      gradients;  // of those: this rank's own, times the loss scale; see StepSettings
  // Momentum, squared gradients and moving averages, each shaped like its parameter.
  std::vector<Parameter> optimizer_state;
  // By name, the tensors of that state of which each rank keeps only a flat shard.
  std::map<std::string, Parts> sharded;
};

StepGraph build_step_graph(const ModelSpec& spec, int rows, const StepSettings& settings,
                           const Target& target);

// In fp32 and with every fusion, whatever the device: the form that quantization refers to.
ForwardGraph build_fused_graph(const ModelSpec& spec, int batch_size);

// The layers on either side of a part of a network; an empty one stands for the network's own end.
struct NetworkPart {
  std::string start_after;
  std::string end_after;
  bool with_features = false;  // as append_features gives them
};
// A quantized model can only be run whole.
ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Target& target,
                                   const NetworkPart& part = {});

}  // namespace flatout::inline engine

#include "train/step_graph.h"

#include "ops/exchange.h"
#include "passes/autodiff.h"
#include "passes/fusion.h"
#include "passes/gated_norms.h"
#include "passes/gather_casts.h"
#include "passes/int8.h"
#include "passes/mixed_precision.h"
#include "passes/prologue.h"
#include "passes/recompute.h"
#include "passes/space_to_depth.h"
#include "passes/tiling.h"

namespace flatout {
namespace {

// What one pass hands to the update.
struct Findings {
  ValueId loss;
  ValueId top1;
  std::vector<Gradient> gradients;
  std::vector<TrackedMoments> moments;
  ValueId loss_scale;

  // All but the gradients and the scale.
  std::vector<ValueId*> statistics() {
    std::vector<ValueId*> values{&loss, &top1};
    for (TrackedMoments& layer : moments)
      values.insert(values.end(), {&layer.mean, &layer.variance});
    return values;
  }
};

void exchange_in_backward(StepGraph& step, const StepRecipe& recipe, Findings& findings) {
  Graph& graph = step.forward.graph;
  if (recipe.ranks.sync_batch_norm && !findings.moments.empty()) {
    std::vector<ValueId> moments;
    for (const TrackedMoments& layer : findings.moments)
      moments.insert(moments.end(), {layer.mean, layer.variance});
    step.rank_shares =
        graph.declare("rank_shares", {DType::f32, {recipe.ranks.size}}, Storage::input);
    synchronise_batch_norms(graph, recipe.ranks, moments, step.rank_shares);
  }
  sum_during_backward(graph, recipe.ranks, findings.gradients, recipe.accumulates);
  average_over_ranks(graph, findings.statistics());
}

// Replaces each value by its mean over the parts of a batch.
void accumulate(Graph& graph, Findings& findings) {
  std::vector<ValueId> inputs;
  const auto sum_up = [&](ValueId& value) {
    const ValueId sum =
        graph.declare(":sum" + std::to_string(inputs.size()), graph.type(value), Storage::state);
    inputs.insert(inputs.end(), {sum, value});
    value = sum;
  };
  for (ValueId* statistic : findings.statistics()) sum_up(*statistic);
  for (Gradient& gradient : findings.gradients) sum_up(gradient.value);
  graph.add(Accumulate(), "sums", inputs, Phase::accumulate);
}

class UpdateBuilder {
 public:
  UpdateBuilder(StepGraph& step, const StepRecipe& recipe, const Findings& findings)
      : step_(step), graph_(step.forward.graph), recipe_(recipe), findings_(findings) {}

  void run() {
    add_checks();
    totals_ = graph_.declare(kTotalsName, Totals::type(), Storage::state);
    add(Tally(), kTotalsName,
        {finite_, totals_, findings_.loss, findings_.top1, findings_.loss_scale});
    if (!findings_.moments.empty()) add_statistics();
    add_optimizer();
    if (recipe_.average_decay > 0) add_average();
    if (step_.scales_loss) add(AdjustLossScale(), "loss scale", {finite_, findings_.loss_scale});
  }

 private:
  template <class OpType>
  std::vector<ValueId> add(OpType op, const char* name, std::vector<ValueId> inputs) {
    return graph_.add(std::move(op), name, std::move(inputs), Phase::update);
  }

  // `like` is the gradient, if the memory is only for this rank's part of that.
  ValueId remember(Parameter parameter, const char* suffix, const Gradient& like = {}) {
    parameter.name += suffix;
    if (!like.parts.empty()) step_.divided[parameter.name] = like.parts;
    parameter.value = graph_.declare(parameter.name,
                                     like.parts.empty() ? parameter.type : graph_.type(like.value),
                                     Storage::state);
    return step_.memory.emplace_back(std::move(parameter)).value;
  }

  void add_checks() {
    std::vector<ValueId> checked;
    std::vector<ValueId> parts;
    for (const Gradient& gradient : findings_.gradients) {
      (gradient.parts.empty() ? checked : parts).push_back(gradient.value);
    }
    if (!parts.empty()) {
      // Each rank's norm stands for its parts, so that all decide alike.
      checked.push_back(
          add(AllGather(recipe_.ranks.size), "norm", add(GlobalNorm(), "norm", parts))[0]);
      add(Await(), "norm", {});
    }
    if (recipe_.optimizer.largest_norm > 0) {
      norm_ = add(GlobalNorm(), "norm", checked)[0];
      checked = {norm_};  // which is finite only if they all are
    }
    checked.push_back(findings_.loss);
    for (const TrackedMoments& layer : findings_.moments) {
      checked.insert(checked.end(), {layer.mean, layer.variance});
    }
    finite_ = add(AllFinite(), "finite", checked)[0];
  }

  void add_statistics() {
    TrackMoments track;
    track.replicas = recipe_.ranks.sync_batch_norm ? 1 : recipe_.ranks.size;
    std::vector<ValueId> inputs{finite_};
    for (const TrackedMoments& layer : findings_.moments) {
      inputs.insert(inputs.end(),
                    {layer.running_mean, layer.running_variance, layer.mean, layer.variance});
      track.sample_pixels.push_back(layer.sample_pixels);
    }
    add(track, "statistics", inputs);
  }

  void add_optimizer() {
    Optimize optimize = recipe_.optimizer;
    std::vector<ValueId> inputs{finite_, totals_, norm_, findings_.loss_scale};
    for (std::size_t index = 0; index < step_.trained.size(); ++index) {
      const Parameter& parameter = step_.trained[index];
      const Gradient& gradient = findings_.gradients[index];
      inputs.insert(
          inputs.end(),
          {parameter.value, gradient.value, remember(parameter, ":velocity", gradient),
           optimize.has_squares() ? remember(parameter, ":squares", gradient) : kNoValue});
      optimize.first_element.push_back(
          gradient.parts.empty() ? 0 : gradient.parts[recipe_.ranks.rank].begin);
      const bool decays = parameter.role == Parameter::Role::weight;
      optimize.weight_decay.push_back(decays ? static_cast<float>(recipe_.weight_decay) : 0);
      const auto factor = recipe_.rate_factors.find(parameter.layer);
      optimize.rate_factor.push_back(
          factor != recipe_.rate_factors.end() ? static_cast<float>(factor->second) : 1);
    }
    add(optimize, "optimizer", inputs);
    for (std::size_t index = 0; index < step_.trained.size(); ++index) {
      const Parts& parts = findings_.gradients[index].parts;
      if (!parts.empty()) add(ShareParts(parts), "weights", {step_.trained[index].value});
    }
    if (!step_.divided.empty()) add(Await(), "weights", {});
  }

  void add_average() {
    std::vector<ValueId> inputs{finite_, totals_};
    for (const Parameter& parameter : step_.forward.parameters) {
      if (parameter.frozen) continue;
      inputs.insert(inputs.end(), {remember(parameter, kAverageSuffix), parameter.value});
    }
    add(Average(recipe_.average_decay), "average", inputs);
  }

  StepGraph& step_;
  Graph& graph_;
  const StepRecipe& recipe_;
  const Findings& findings_;
  ValueId norm_ = kNoValue;
  ValueId finite_ = kNoValue;
  ValueId totals_ = kNoValue;
};

}  // namespace

StepGraph build_step_graph(const ModelSpec& spec, int rows, const StepRecipe& recipe,
                           const Target& target) {
  StepGraph step{spec.forward(rows, Mode::training, recipe.frozen)};
  Graph& graph = step.forward.graph;
  std::vector<ValueId> variables;
  for (const Parameter& parameter : step.forward.parameters) {
    if (parameter.role == Parameter::Role::statistic || parameter.frozen) continue;
    step.trained.push_back(parameter);
    variables.push_back(parameter.value);
  }
  // The loss comes before any pass, so that no pass takes the logits of a side branch for unread.
  step.labels = graph.declare("labels", {DType::i32, {rows}}, Storage::input);
  step.other_labels = graph.declare("other_labels", {DType::i32, {rows}}, Storage::input);
  step.other_shares = graph.declare("other_shares", {DType::f32, {rows}}, Storage::input);
  step.scales_loss = target.dtype == DType::f16;
  const ValueId loss_scale = step.scales_loss
                                 ? graph.declare(kLossScaleName, LossScale::type(), Storage::state)
                                 : kNoValue;
  const auto add_loss = [&](const std::string& name, ValueId logits, float weight) {
    LossTerms terms = recipe.loss;
    terms.weight = weight;
    return graph.add(CrossEntropy(terms), name,
                     {logits, step.labels, step.other_labels, step.other_shares, loss_scale});
  };
  const std::vector<ValueId> scores = add_loss("loss", step.forward.logits, 1);
  std::vector<ValueId> auxiliary;
  for (const AuxiliaryLogits& branch : step.forward.auxiliary) {
    auxiliary.push_back(add_loss(branch.layer, branch.logits, branch.weight)[CrossEntropy::kLoss]);
  }
  if (target.fusion) {
    fold_batch_norms(graph, target.supported, variables);
    pool_early(graph, target.supported);
  }
  lower_precision(graph, target.dtype, variables);
  if (target.fusion) block_the_stem(graph, target.supported);
  step.gradients =
      differentiate(graph, scores[CrossEntropy::kLoss], variables, kNoValue, auxiliary);
  if (target.fusion) {
    fuse(graph, target.supported);
    normalise_in_consumers(graph, target.supported);
  }
  recompute(graph, recipe.recomputation);

  Findings findings{scores[CrossEntropy::kLoss],
                    scores[CrossEntropy::kTop1],
                    {},
                    step.forward.moments,
                    loss_scale};
  for (const ValueId gradient : step.gradients) findings.gradients.push_back({gradient});
  const bool distributed = recipe.ranks.size > 1;
  if (distributed) exchange_in_backward(step, recipe, findings);
  if (recipe.accumulates) accumulate(graph, findings);
  if (distributed && recipe.accumulates) sum_accumulated(graph, recipe.ranks, findings.gradients);
  UpdateBuilder(step, recipe, findings).run();
  if (target.fusion) {
    gate_norms_by_bits(graph, target.supported);
    gather_casts(graph, target.supported);
  }
  return step;
}

ForwardGraph build_fused_graph(const ModelSpec& spec, int batch_size) {
  return build_inference_graph({spec.network, spec.preprocessing, spec.classes}, batch_size,
                               {true, [](const Signature& /*node*/) { return true; }});
}

ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Target& target) {
  const Quantization& quantization = spec.quantization;
  ForwardGraph forward;
  if (quantization.int8_layers.empty()) {
    forward = spec.forward(batch_size, Mode::inference);
    if (target.fusion) fold_batch_norms(forward.graph, target.supported);
    lower_precision(forward.graph, target.dtype);
    if (target.fusion) {
      block_the_stem(forward.graph, target.supported);
      fuse(forward.graph, target.supported);
    }
  } else {
    forward = build_fused_graph(spec, batch_size);
    std::map<ValueId, ByteGrid> grids;
    for (const auto& [layer, grid] : quantization.grids) grids[forward.outputs.at(layer)] = grid;
    lower_to_int8(forward.graph, quantization.int8_layers, grids);
  }
  if (target.fusion && target.cache_bytes > 0)
    tile_first_layers(forward.graph, forward.pixels, target.cache_bytes);
  return forward;
}

}  // namespace flatout

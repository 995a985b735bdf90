#include "engine/step_graph.h"

#include "engine/network_parts.h"
#include "ops/exchange.h"
#include "ops/linear.h"
#include "ops/pool.h"
#include "passes/autodiff.h"
#include "passes/factored_gradients.h"
#include "passes/fusion.h"
#include "passes/gated_norms.h"
#include "passes/gather_casts.h"
#include "passes/int8.h"
#include "passes/mixed_precision.h"
#include "passes/prologue.h"
#include "passes/recompute.h"
#include "passes/space_to_depth.h"
#include "passes/tiling.h"
#include "passes/unread_tokens.h"

namespace flatout::inline engine {
namespace {

// What the forward and backward passes hand to the update.
struct PassResults {
  ValueId loss;
  ValueId accuracy;
  std::vector<Gradient> gradients;
  std::vector<TrackedMoments> moments;
  ValueId loss_scale;
  std::map<ValueId, GradientFactors> factored;  // the gradients that are not formed

  // All but the gradients and the scale.
  std::vector<ValueId*> statistics() {
    std::vector<ValueId*> values{&loss, &accuracy};
    for (TrackedMoments& layer : moments)
      values.insert(values.end(), {&layer.mean, &layer.variance});
    return values;
  }
};

void exchange_in_backward(StepGraph& step, const StepSettings& settings, PassResults& results) {
  Graph& graph = step.forward.graph;
  if (settings.ranks.sync_batch_norm && !results.moments.empty()) {
    std::vector<ValueId> moments;
    for (const TrackedMoments& layer : results.moments)
      moments.insert(moments.end(), {layer.mean, layer.variance});
    step.rank_shares =
        graph.declare("rank_shares", {DType::f32, {settings.ranks.size}}, Storage::input);
    synchronise_batch_norms(graph, settings.ranks, moments, step.rank_shares);
  }
  sum_during_backward(graph, settings.ranks, results.gradients, settings.accumulates);
  average_over_ranks(graph, results.statistics());
}

// Replaces each value by its mean over the parts of a batch.
void accumulate(Graph& graph, PassResults& results) {
  std::vector<ValueId> inputs;
  const auto sum_up = [&](ValueId& value) {
    const ValueId sum =
        graph.declare(":sum" + std::to_string(inputs.size()), graph.type(value), Storage::state);
    inputs.insert(inputs.end(), {sum, value});
    value = sum;
  };
  for (ValueId* statistic : results.statistics()) sum_up(*statistic);
  for (Gradient& gradient : results.gradients) sum_up(gradient.value);
  graph.add(Accumulate(), "sums", inputs, Phase::accumulate);
}

class UpdateBuilder {
 public:
  UpdateBuilder(StepGraph& step, const StepSettings& settings, const PassResults& results)
      : step_(step), graph_(step.forward.graph), settings_(settings), results_(results) {}

  void run() {
    add_checks();
    totals_ = graph_.declare(kTotalsName, Totals::type(), Storage::state);
    add(Tally(), kTotalsName,
        {finite_, totals_, results_.loss, results_.accuracy, results_.loss_scale});
    if (!results_.moments.empty()) add_statistics();
    add_optimizer();
    if (settings_.average_decay > 0) add_average();
    if (step_.scales_loss) add(AdjustLossScale(), "loss scale", {finite_, results_.loss_scale});
  }

 private:
  template <class OpType>
  std::vector<ValueId> add(OpType op, const char* name, std::vector<ValueId> inputs) {
    return graph_.add(std::move(op), name, std::move(inputs), Phase::update);
  }

  // If the gradient `like` is sharded among the ranks, so is this state.
  ValueId declare_optimizer_state(Parameter parameter, const char* suffix,
                                  const Gradient& like = {}) {
    parameter.name += suffix;
    if (!like.parts.empty()) step_.sharded[parameter.name] = like.parts;
    parameter.value = graph_.declare(parameter.name,
                                     like.parts.empty() ? parameter.type : graph_.type(like.value),
                                     Storage::state);
    return step_.optimizer_state.emplace_back(std::move(parameter)).value;
  }

  void add_checks() {
    std::vector<ValueId> checked;
    std::vector<ValueId> parts;
    for (const Gradient& gradient : results_.gradients) {
      if (const auto factors = results_.factored.find(gradient.value);
          factors != results_.factored.end()) {
        checked.push_back(
            add(FactorSquares(), "finite", {factors->second.x, factors->second.dy})[0]);
      } else {
        (gradient.parts.empty() ? checked : parts).push_back(gradient.value);
      }
    }
    if (!parts.empty()) {
      // The ranks gather the norms of their shards, so that all skip or clip the same steps.
      checked.push_back(
          add(AllGather(settings_.ranks.size), "norm", add(GlobalNorm(), "norm", parts))[0]);
      add(Await(), "norm", {});
    }
    if (settings_.optimizer.largest_norm > 0) {
      norm_ = add(GlobalNorm(), "norm", checked)[0];
      checked = {norm_};  // which is finite only if they all are
    }
    checked.push_back(results_.loss);
    for (const TrackedMoments& layer : results_.moments) {
      checked.insert(checked.end(), {layer.mean, layer.variance});
    }
    finite_ = add(AllFinite(), "finite", checked)[0];
  }

  void add_statistics() {
    TrackMoments track;
    track.replicas = settings_.ranks.sync_batch_norm ? 1 : settings_.ranks.size;
    std::vector<ValueId> inputs{finite_};
    for (const TrackedMoments& layer : results_.moments) {
      inputs.insert(inputs.end(),
                    {layer.running_mean, layer.running_variance, layer.mean, layer.variance});
      track.sample_pixels.push_back(layer.sample_pixels);
    }
    add(track, "statistics", inputs);
  }

  void add_tensor(Optimize& optimize, const Parameter& parameter, const Gradient& gradient) const {
    optimize.first_element.push_back(
        gradient.parts.empty() ? 0 : gradient.parts[settings_.ranks.rank].begin);
    const bool decays = parameter.role == Parameter::Role::weight;
    optimize.weight_decay.push_back(decays ? static_cast<float>(settings_.weight_decay) : 0);
    const auto factor = settings_.rate_factors.find(parameter.layer);
    optimize.rate_factor.push_back(
        factor != settings_.rate_factors.end() ? static_cast<float>(factor->second) : 1);
  }

  void add_optimizer() {
    Optimize optimize = settings_.optimizer;
    std::vector<ValueId> inputs{finite_, totals_, norm_, results_.loss_scale};
    for (std::size_t index = 0; index < step_.trained.size(); ++index) {
      const Parameter& parameter = step_.trained[index];
      const Gradient& gradient = results_.gradients[index];
      const ValueId velocity = declare_optimizer_state(parameter, ":velocity", gradient);
      const ValueId squares = optimize.has_squares()
                                  ? declare_optimizer_state(parameter, ":squares", gradient)
                                  : kNoValue;
      if (const auto factors = results_.factored.find(gradient.value);
          factors != results_.factored.end()) {
        OptimizeLinear own(settings_.optimizer);
        add_tensor(own.rule, parameter, gradient);
        add(own, parameter.layer.c_str(),
            {finite_, totals_, factors->second.x, factors->second.dy, parameter.value, velocity,
             squares});
      } else {
        add_tensor(optimize, parameter, gradient);
        inputs.insert(inputs.end(), {parameter.value, gradient.value, velocity, squares});
      }
    }
    add(optimize, "optimizer", inputs);
    for (std::size_t index = 0; index < step_.trained.size(); ++index) {
      const Parts& parts = results_.gradients[index].parts;
      if (!parts.empty()) add(ShareParts(parts), "weights", {step_.trained[index].value});
    }
    if (!step_.sharded.empty()) add(Await(), "weights", {});
  }

  void add_average() {
    std::vector<ValueId> inputs{finite_, totals_};
    for (const Parameter& parameter : step_.forward.parameters) {
      if (parameter.frozen) continue;
      inputs.insert(inputs.end(),
                    {declare_optimizer_state(parameter, kAverageSuffix), parameter.value});
    }
    add(Average(settings_.average_decay), "average", inputs);
  }

  StepGraph& step_;
  Graph& graph_;
  const StepSettings& settings_;
  const PassResults& results_;
  ValueId norm_ = kNoValue;
  ValueId finite_ = kNoValue;
  ValueId totals_ = kNoValue;
};

template <class OpType>
void set_in_each(Graph& graph, bool OpType::*fact, bool value) {
  for (Node& node : graph.nodes) {
    if (node.as<OpType>() == nullptr) continue;
    auto op = std::make_shared<OpType>(*node.as<OpType>());
    (*op).*fact = value;
    node.op = std::move(op);
  }
}

void mark_for_inference(Graph& graph) {
  set_in_each(graph, &MaxPool::needs_winners, false);
  set_in_each(graph, &Linear::has_lasting_weight, true);
}

}  // namespace

StepGraph build_step_graph(const ModelSpec& spec, int rows, const StepSettings& settings,
                           const Target& target) {
  StepGraph step{spec.forward(rows, Mode::training, settings.frozen, settings.drop_path)};
  if (!settings.start_after.empty()) start_after(step.forward, settings.start_after);
  Graph& graph = step.forward.graph;
  std::vector<ValueId> variables;
  for (const Parameter& parameter : step.forward.parameters) {
    if (parameter.role == Parameter::Role::statistic || parameter.frozen) continue;
    step.trained.push_back(parameter);
    variables.push_back(parameter.value);
  }
  // The loss comes before any pass, so that no pass takes the logits of a side branch for unread.
  step.task = &task_of(spec);
  step.targets = step.task->declare_targets(graph, rows, std::ssize(spec.classes));
  step.scales_loss = target.dtype == DType::f16;
  const ValueId loss_scale = step.scales_loss
                                 ? graph.declare(kLossScaleName, LossScale::type(), Storage::state)
                                 : kNoValue;
  const auto add_loss = [&](const std::string& name, ValueId logits, float weight) {
    LossTerms terms = settings.loss;
    terms.weight = weight;
    return step.task->add_loss(graph, name, logits, step.targets, terms, loss_scale);
  };
  const LossValues scores = add_loss("loss", step.forward.logits, 1);
  std::vector<ValueId> auxiliary;
  for (const AuxiliaryLogits& branch : step.forward.auxiliary) {
    auxiliary.push_back(add_loss(branch.layer, branch.logits, branch.weight).loss);
  }
  if (target.fusion) {
    drop_unread_tokens(graph);
    fold_batch_norms(graph, target.supported, variables);
    pool_early(graph, target.supported);
  }
  lower_precision(graph, target.dtype, variables);
  if (target.fusion) block_the_stem(graph, target.supported);
  step.gradients = differentiate(graph, scores.loss, variables, kNoValue, auxiliary);
  if (target.fusion) {
    fuse(graph, target.supported);
    normalise_in_consumers(graph, target.supported);
    scale_in_consumers(graph, target.supported);
    remake_cheap_results(graph);
  }
  recompute(graph, settings.recomputation);

  PassResults results{scores.loss, scores.accuracy, {}, step.forward.moments, loss_scale};
  for (const ValueId gradient : step.gradients) results.gradients.push_back({gradient});
  const bool distributed = settings.ranks.size > 1;
  if (distributed) exchange_in_backward(step, settings, results);
  if (settings.accumulates) accumulate(graph, results);
  if (distributed && settings.accumulates)
    sum_accumulated(graph, settings.ranks, results.gradients);
  const bool reads_gradients = distributed || settings.accumulates || step.scales_loss ||
                               settings.optimizer.largest_norm > 0 || settings.forms_every_gradient;
  if (target.fusion && !reads_gradients)
    results.factored = leave_gradients_factored(graph, step.gradients, target.supported);
  UpdateBuilder(step, settings, results).run();
  if (target.fusion) {
    gate_norms_by_bits(graph, target.supported);
    gather_casts(graph, target.supported);
  }
  return step;
}

ForwardGraph build_fused_graph(const ModelSpec& spec, int batch_size) {
  ForwardGraph forward = spec.forward(batch_size, Mode::inference);
  const auto everything = [](const Signature& /*node*/) { return true; };
  fold_batch_norms(forward.graph, everything);
  fuse(forward.graph, everything);
  return forward;
}

ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Target& target,
                                   const NetworkPart& part) {
  const Quantization& quantization = spec.quantization;
  ForwardGraph forward;
  if (quantization.int8_layers.empty()) {
    forward = spec.forward(batch_size, Mode::inference);
    if (!part.start_after.empty()) start_after(forward, part.start_after);
    if (!part.end_after.empty()) end_after(forward, part.end_after);
    if (part.with_features) append_features(forward);
    if (target.fusion) {
      drop_unread_tokens(forward.graph);
      fold_batch_norms(forward.graph, target.supported);
    }
    lower_precision(forward.graph, target.dtype);
    if (target.fusion) {
      block_the_stem(forward.graph, target.supported);
      fuse(forward.graph, target.supported);
      scale_in_consumers(forward.graph, target.supported);
    }
  } else {
    forward = build_fused_graph(spec, batch_size);
    if (part.with_features) append_features(forward);
    std::map<ValueId, ByteGrid> grids;
    for (const auto& [layer, grid] : quantization.grids) grids[forward.outputs.at(layer)] = grid;
    lower_to_int8(forward.graph, quantization.int8_layers, grids);
  }
  mark_for_inference(forward.graph);
  if (target.fusion && target.cache_bytes > 0 && part.start_after.empty())
    tile_first_layers(forward.graph, forward.pixels, target.cache_bytes, target.lanes);
  return forward;
}

}  // namespace flatout::inline engine

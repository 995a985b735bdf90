#include "train/step_graph.h"

#include "ops/loss.h"
#include "passes/autodiff.h"
#include "passes/fusion.h"

namespace flatout {
namespace {

void add_optimizer(StepGraph& step, const StepRecipe& recipe, ValueId finite, ValueId totals) {
  Graph& graph = step.forward.graph;
  Optimize optimize;
  optimize.method = recipe.method;
  optimize.momentum = recipe.momentum;
  std::vector<ValueId> inputs{finite, totals};
  for (std::size_t index = 0; index < step.trained.size(); ++index) {
    const Parameter& parameter = step.trained[index];
    const auto memory = [&](const char* kind) {
      return graph.declare(parameter.name + kind, parameter.type, Storage::state);
    };
    inputs.insert(inputs.end(),
                  {parameter.value, step.gradients[index], memory(":velocity"),
                   recipe.method == Optimize::Method::adamw ? memory(":squares") : kNoValue});
    const bool decays = parameter.role == Parameter::Role::weight;
    optimize.weight_decay.push_back(decays ? static_cast<float>(recipe.weight_decay) : 0);
    const bool in_head = parameter.layer == step.trained.back().layer;
    optimize.rate_factor.push_back(in_head ? static_cast<float>(recipe.head_rate_factor) : 1);
  }
  graph.add(optimize, "optimizer", inputs, Phase::update);
}

void add_update(StepGraph& step, const StepRecipe& recipe, ValueId loss, ValueId correct) {
  Graph& graph = step.forward.graph;
  std::vector<ValueId> checked = step.gradients;
  checked.push_back(loss);
  for (const TrackedMoments& layer : step.forward.moments) {
    checked.insert(checked.end(), {layer.mean, layer.variance});
  }
  const ValueId finite = graph.add(AllFinite(), "finite", checked, Phase::update)[0];
  const ValueId totals = graph.declare(kTotalsName, Totals::type(), Storage::state);
  graph.add(Tally(), kTotalsName, {finite, totals, loss, correct}, Phase::update);

  TrackMoments track;
  std::vector<ValueId> tracked{finite};
  for (const TrackedMoments& layer : step.forward.moments) {
    tracked.insert(tracked.end(),
                   {layer.running_mean, layer.running_variance, layer.mean, layer.variance});
    track.sample_pixels.push_back(layer.sample_pixels);
  }
  if (!track.sample_pixels.empty()) graph.add(track, "statistics", tracked, Phase::update);
  add_optimizer(step, recipe, finite, totals);
}

}  // namespace

StepGraph build_step_graph(const ModelSpec& spec, int batch_size, const StepRecipe& recipe,
                           const Fusion& fusion) {
  StepGraph step{spec.forward(batch_size, Mode::training)};
  Graph& graph = step.forward.graph;
  if (fusion.enabled) pool_early(graph, fusion.supported);

  step.labels = graph.declare("labels", {DType::i32, {batch_size}}, Storage::input);
  step.other_labels = graph.declare("other_labels", {DType::i32, {batch_size}}, Storage::input);
  step.other_shares = graph.declare("other_shares", {DType::f32, {batch_size}}, Storage::input);
  const std::vector<ValueId> scores =
      graph.add(CrossEntropy(static_cast<float>(recipe.label_smoothing)), "loss",
                {step.forward.logits, step.labels, step.other_labels, step.other_shares});

  std::vector<ValueId> variables;
  for (const Parameter& parameter : step.forward.parameters) {
    if (parameter.role == Parameter::Role::statistic) continue;
    step.trained.push_back(parameter);
    variables.push_back(parameter.value);
  }
  step.gradients = differentiate(graph, scores[CrossEntropy::kLoss], variables);
  add_update(step, recipe, scores[CrossEntropy::kLoss], scores[CrossEntropy::kCorrect]);
  if (fusion.enabled) fuse(graph, fusion.supported);
  return step;
}

ForwardGraph build_inference_graph(const ModelSpec& spec, int batch_size, const Fusion& fusion) {
  ForwardGraph forward = spec.forward(batch_size, Mode::inference);
  if (fusion.enabled) {
    fold_batch_norms(forward.graph, fusion.supported);
    fuse(forward.graph, fusion.supported);
  }
  return forward;
}

}  // namespace flatout

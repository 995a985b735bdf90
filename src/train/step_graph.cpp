#include "train/step_graph.h"

#include "passes/autodiff.h"
#include "passes/fusion.h"

namespace flatout {
namespace {

// What one pass hands to the update.
struct Findings {
  ValueId loss;
  ValueId top1;
  std::vector<ValueId> gradients;
  std::vector<TrackedMoments> moments;
};

// Replaces each value by its mean over the parts of a batch.
void accumulate(Graph& graph, Findings& findings) {
  std::vector<ValueId> inputs;
  const auto sum_up = [&](ValueId& value) {
    const ValueId sum =
        graph.declare(":sum" + std::to_string(inputs.size()), graph.type(value), Storage::state);
    inputs.insert(inputs.end(), {sum, value});
    value = sum;
  };
  sum_up(findings.loss);
  sum_up(findings.top1);
  for (ValueId& gradient : findings.gradients) sum_up(gradient);
  for (TrackedMoments& layer : findings.moments) {
    sum_up(layer.mean);
    sum_up(layer.variance);
  }
  graph.add(Accumulate(), "sums", inputs, Phase::accumulate);
}

class UpdateBuilder {
 public:
  UpdateBuilder(StepGraph& step, const StepRecipe& recipe, const Findings& findings)
      : step_(step), graph_(step.forward.graph), recipe_(recipe), findings_(findings) {}

  void run() {
    add_checks();
    totals_ = graph_.declare(kTotalsName, Totals::type(), Storage::state);
    add(Tally(), kTotalsName, {finite_, totals_, findings_.loss, findings_.top1});
    if (!findings_.moments.empty()) add_statistics();
    add_optimizer();
    if (recipe_.average_decay > 0) add_average();
  }

 private:
  template <class OpType>
  std::vector<ValueId> add(OpType op, const char* name, std::vector<ValueId> inputs) {
    return graph_.add(std::move(op), name, std::move(inputs), Phase::update);
  }

  ValueId remember(Parameter parameter, const char* suffix) {
    parameter.name += suffix;
    parameter.value = graph_.declare(parameter.name, parameter.type, Storage::state);
    return step_.memory.emplace_back(std::move(parameter)).value;
  }

  void add_checks() {
    std::vector<ValueId> checked = findings_.gradients;
    if (recipe_.optimizer.largest_norm > 0) {
      norm_ = add(GlobalNorm(), "norm", findings_.gradients)[0];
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
    std::vector<ValueId> inputs{finite_, totals_, norm_};
    for (std::size_t index = 0; index < step_.trained.size(); ++index) {
      const Parameter& parameter = step_.trained[index];
      inputs.insert(inputs.end(),
                    {parameter.value, findings_.gradients[index], remember(parameter, ":velocity"),
                     optimize.has_squares() ? remember(parameter, ":squares") : kNoValue});
      const bool decays = parameter.role == Parameter::Role::weight;
      optimize.weight_decay.push_back(decays ? static_cast<float>(recipe_.weight_decay) : 0);
      const auto factor = recipe_.rate_factors.find(parameter.layer);
      optimize.rate_factor.push_back(
          factor != recipe_.rate_factors.end() ? static_cast<float>(factor->second) : 1);
    }
    add(optimize, "optimizer", inputs);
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
                           const Fusion& fusion) {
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
  const auto add_loss = [&](const std::string& name, ValueId logits, float weight) {
    LossTerms terms = recipe.loss;
    terms.weight = weight;
    return graph.add(CrossEntropy(terms), name,
                     {logits, step.labels, step.other_labels, step.other_shares});
  };
  const std::vector<ValueId> scores = add_loss("loss", step.forward.logits, 1);
  std::vector<ValueId> auxiliary;
  for (const AuxiliaryLogits& branch : step.forward.auxiliary) {
    auxiliary.push_back(add_loss(branch.layer, branch.logits, branch.weight)[CrossEntropy::kLoss]);
  }
  if (fusion.enabled) {
    fold_batch_norms(graph, fusion.supported, variables);
    pool_early(graph, fusion.supported);
  }

  step.gradients =
      differentiate(graph, scores[CrossEntropy::kLoss], variables, kNoValue, auxiliary);
  Findings findings{scores[CrossEntropy::kLoss], scores[CrossEntropy::kTop1], step.gradients,
                    step.forward.moments};
  if (recipe.accumulates) accumulate(graph, findings);
  UpdateBuilder(step, recipe, findings).run();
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

#include "features/head_loss.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "ops/linear.h"
#include "passes/autodiff.h"

namespace flatout::inline features {

HeadLoss::HeadLoss(const Task& task, std::int64_t width, std::int64_t classes,
                   const LossTerms& terms, ThreadPool& pool)
    : task_(task), backend_(make_cpu_backend(pool, false)), buffer_(width * classes) {
  Graph graph{.samples = kMostRows};
  features_ = graph.declare("features", {DType::f32, {kMostRows, width}}, Storage::input);
  parameters_ = {graph.declare("weight", {DType::f32, {classes, width}}, Storage::state),
                 graph.declare("bias", {DType::f32, {classes}}, Storage::state)};
  const ValueId logits =
      graph.add(Linear(), "head", {features_, parameters_[0], parameters_[1]})[0];
  targets_ = task.declare_targets(graph, kMostRows, classes);
  results_ = task.add_loss(graph, "loss", logits, targets_, terms, kNoValue);
  gradients_ = differentiate(graph, results_.loss, parameters_);
  for (const ValueId result : {results_.loss, results_.accuracy, gradients_[0], gradients_[1]})
    graph.values[result].storage = Storage::output;
  program_.emplace(std::move(graph), *backend_);
  state_.emplace(*backend_, program_->graph());
  program_->bind(*state_, backend_->allocate(program_->arena_bytes()));
}

void HeadLoss::set_parameters(std::span<const double> parameters) {
  for (const ValueId id : parameters_) {
    const Value& value = program_->graph().values[id];
    std::ranges::copy(parameters.first(value.type.elements()), buffer_.begin());
    state_->write(value.name, value.type, buffer_.data());
    parameters = parameters.subspan(value.type.elements());
  }
  program_->run(Phase::prepare);
}

void HeadLoss::add(std::span<const float> features, std::span<const std::int32_t> labels,
                   const float* marks, Sums& sums, std::span<double> gradient) {
  const Batch batch{.size = static_cast<int>(labels.size()),
                    .labels = labels.data(),
                    .other_labels = labels.data(),
                    .other_shares = no_shares_.data(),
                    .marks = marks};
  program_->set_step({batch.size});
  program_->write(features_, features.data(), batch.size);
  for (std::size_t index = 0; index < targets_.size(); ++index)
    program_->write(targets_[index], task_.target_values(batch, index), batch.size);
  program_->run(Phase::compute);

  const auto add_up = [&](ValueId mean, double* sum) {
    const TensorType& type = program_->graph().type(mean);
    program_->read(mean, buffer_.data(), type.shape[0]);
    for (const float value : std::span(buffer_).first(type.elements()))
      *sum++ += static_cast<double>(value) * batch.size;
    return sum;
  };
  add_up(results_.loss, &sums.loss);
  add_up(results_.accuracy, &sums.correct);
  add_up(gradients_[1], add_up(gradients_[0], gradient.data()));
}

}  // namespace flatout::inline features

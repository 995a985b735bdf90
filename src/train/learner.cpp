#include "train/learner.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "train/weights.h"

namespace flatout {

Learner::Learner(StepGraph step, Backend& backend)
    : step_(std::move(step)), backend_(backend), program_(step_.forward.graph, backend) {}

void Learner::start(const Snapshot& from, Buffer arena) {
  state_ = std::make_unique<State>(backend_, program_.graph());
  upload_weights(from.tensors, step_.forward.parameters, *state_);
  for (const Parameter& kept : step_.memory) {
    auto tensor = from.tensors.find(kept.name);
    if (tensor == from.tensors.end() && kept.name.ends_with(kAverageSuffix)) {
      tensor = from.tensors.find(kept.name.substr(0, kept.name.rfind(':')));
    }
    if (tensor != from.tensors.end()) upload_tensor(tensor->second, kept, *state_);
  }
  state_->write(kTotalsName, Totals::type(), &from.totals);
  program_.bind(*state_, std::move(arena));
  prepare();
}

void Learner::step(const Batch& batch, double learning_rate, std::uint64_t random_key,
                   const std::function<void(int)>& on_part) {
  const TensorType& pixels = program_.graph().type(step_.forward.pixels);
  StepValues values{.learning_rate = static_cast<float>(learning_rate),
                    .parts = static_cast<std::int32_t>(divide_up(batch.size, pixels.shape[0]))};
  for (; values.part < values.parts; ++values.part) {
    const Range rows = part_of(batch.size, values.parts, values.part);
    if (values.part > 0 && on_part) on_part(static_cast<int>(rows.begin));
    values.samples = static_cast<std::int32_t>(rows.size());
    values.share = static_cast<float>(rows.size()) / static_cast<float>(batch.size);
    values.random_key = Random("", {random_key, static_cast<std::uint64_t>(values.part)}).bits();
    program_.set_step(values);
    program_.write(step_.forward.pixels, batch.pixels + rows.begin * pixels.sample_elements(),
                   rows.size());
    program_.write(step_.labels, batch.labels + rows.begin, rows.size());
    program_.write(step_.other_labels, batch.other_labels + rows.begin, rows.size());
    program_.write(step_.other_shares, batch.other_shares + rows.begin, rows.size());
    program_.run(Phase::compute);
    program_.run(Phase::accumulate);
  }
  if (values.parts > 1) {
    values.samples = batch.size;
    program_.set_step(values);
  }
  program_.run(Phase::update);
}

Totals Learner::totals() const {
  Totals totals;
  state_->read(kTotalsName, Totals::type(), &totals);
  return totals;
}

std::vector<Parameter> Learner::kept_tensors() const {
  std::vector<Parameter> tensors = step_.forward.parameters;
  tensors.insert(tensors.end(), step_.memory.begin(), step_.memory.end());
  return tensors;
}

Snapshot Learner::snapshot() const { return {download_weights(*state_, kept_tensors()), totals()}; }

Weights Learner::weights() const { return model_weights(snapshot().tensors); }

Weights model_weights(Weights tensors) {
  Weights weights;
  for (auto& [name, tensor] : tensors) {
    const std::size_t colon = name.find(':');
    // An average comes after its parameter in the map, and so replaces it.
    if (colon == std::string::npos || name.ends_with(kAverageSuffix)) {
      weights[name.substr(0, colon)] = std::move(tensor);
    }
  }
  return weights;
}

}  // namespace flatout

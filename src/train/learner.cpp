#include "train/learner.h"

#include "train/weights.h"

namespace flatout {

Learner::Learner(StepGraph step, Backend& backend)
    : step_(std::move(step)), backend_(backend), program_(step_.forward.graph, backend) {}

void Learner::start(const Weights& weights, Buffer arena) {
  state_ = std::make_unique<State>(backend_, program_.graph());
  upload_weights(weights, step_.forward.parameters, *state_);
  program_.bind(*state_, std::move(arena));
}

void Learner::load(const Batch& batch, double learning_rate) {
  program_.set_step({batch.size, static_cast<float>(learning_rate)});
  program_.write(step_.forward.pixels, batch.pixels, batch.size);
  program_.write(step_.labels, batch.labels, batch.size);
  program_.write(step_.other_labels, batch.other_labels, batch.size);
  program_.write(step_.other_shares, batch.other_shares, batch.size);
}

void Learner::step(const Batch& batch, double learning_rate) {
  load(batch, learning_rate);
  program_.run(Phase::compute);
  program_.run(Phase::update);
}

Totals Learner::totals() const {
  Totals totals;
  state_->read(kTotalsName, Totals::type(), &totals);
  return totals;
}

Weights Learner::weights() const { return download_weights(*state_, step_.forward.parameters); }

}  // namespace flatout

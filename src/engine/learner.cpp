#include "engine/learner.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "engine/batch_input.h"
#include "engine/weights.h"

namespace flatout::inline engine {

Learner::Learner(StepGraph step, Backend& backend, const Ranks& ranks)
    : step_(std::move(step)),
      backend_(backend),
      group_(*ranks.group),
      rank_shares_(group_.size()),
      program_(step_.forward.graph, backend, ranks) {
  for (const ValueId target : step_.targets)
    zero_target_.resize(zero_target_.size() + program_.graph().type(target).sample_bytes());
}

void Learner::start(const Snapshot& from, DeviceBuffer arena) {
  state_ = std::make_unique<State>(backend_, program_.graph());
  upload_weights(from.tensors, step_.forward.parameters, *state_);
  for (const Parameter& kept : step_.optimizer_state) {
    auto tensor = from.tensors.find(kept.name);
    if (tensor == from.tensors.end() && kept.name.ends_with(kAverageSuffix)) {
      tensor = from.tensors.find(kept.name.substr(0, kept.name.rfind(':')));
    }
    if (tensor == from.tensors.end()) continue;
    const auto parts = step_.sharded.find(kept.name);
    const std::int64_t first =
        parts != step_.sharded.end() ? parts->second[group_.rank()].begin : 0;
    state_->write(kept.name, program_.graph().type(kept.value),
                  to_device_layout(kept, tensor->second).data() + first);
  }
  if (step_.scales_loss) {
    LossScale scale;
    if (const auto kept = from.tensors.find(kLossScaleName); kept != from.tensors.end()) {
      scale = {kept->second.values.at(0), kept->second.values.at(1)};
    }
    state_->write(kLossScaleName, LossScale::type(), &scale);
  }
  state_->write(kTotalsName, Totals::type(), &from.totals);
  totals_gauge_ =
      backend_.make_gauge(state_->address(kTotalsName, Totals::type()), Totals::type().bytes());
  totals_gauge_->enqueue_reading();
  program_.bind(*state_, std::move(arena));
  prepare();
}

void Learner::step(const Batch& batch, double learning_rate, std::uint64_t random_key,
                   const std::function<void(int)>& on_part) {
  const std::span<const int> sizes =
      batch.rank_sizes.empty() ? std::span(&batch.size, 1) : batch.rank_sizes;
  const std::int64_t capacity = program_.graph().samples;
  StepValues values{
      .learning_rate = static_cast<float>(learning_rate),
      .parts = static_cast<std::int32_t>(divide_up(std::ranges::max(sizes), capacity))};
  for (; values.part < values.parts; ++values.part) {
    const Range rows = divide(sizes, values);
    if (values.part > 0 && on_part) on_part(static_cast<int>(rows.begin) * group_.size());
    values.random_key = Random("", {random_key, static_cast<std::uint64_t>(values.part)}).bits();
    program_.set_step(values);
    write_inputs(batch, rows);
    program_.run(Phase::compute);
    program_.run(Phase::accumulate);
  }
  if (values.parts > 1 || group_.size() > 1) {
    values.samples = batch.whole_size();
    program_.set_step(values);
  }
  program_.run(Phase::update);
  totals_gauge_->enqueue_reading();
}

Range Learner::divide(std::span<const int> sizes, StepValues& values) {
  const auto rows_of = [&](int rank) { return part_of(sizes[rank], values.parts, values.part); };
  std::int64_t in_part = 0;
  std::int64_t in_batch = 0;
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (rank == group_.rank()) values.first_row = in_part;
    in_part += rows_of(rank).size();
    in_batch += sizes[rank];
  }
  for (int rank = 0; rank < group_.size(); ++rank) {
    rank_shares_[rank] = static_cast<float>(rows_of(rank).size()) / static_cast<float>(in_part);
  }
  const Range rows = rows_of(group_.rank());
  values.samples = std::max(1, static_cast<std::int32_t>(rows.size()));
  values.share = static_cast<float>(in_part) / static_cast<float>(in_batch);
  values.rank_share = rank_shares_[group_.rank()];
  return rows;
}

void Learner::write_inputs(const Batch& batch, Range rows) {
  if (step_.rank_shares != kNoValue)
    program_.write(step_.rank_shares, rank_shares_.data(), group_.size());
  if (rows.size() == 0) {
    // Any pixels will do for the dummy row, but its loss must be finite.
    for (const ValueId target : step_.targets) program_.write(target, zero_target_.data(), 1);
    return;
  }
  write_pixels(program_, step_.forward.pixels, batch, rows);
  for (std::size_t index = 0; index < step_.targets.size(); ++index) {
    const auto* values = static_cast<const std::byte*>(step_.task->target_values(batch, index));
    const ValueId target = step_.targets[index];
    program_.write(target, values + rows.begin * program_.graph().type(target).sample_bytes(),
                   rows.size());
  }
}

Totals Learner::recent_totals() const {
  Totals totals;
  totals_gauge_->read(&totals);
  return totals;
}

Totals Learner::totals() const {
  Totals totals;
  state_->read(kTotalsName, Totals::type(), &totals);
  return totals;
}

std::vector<Parameter> Learner::checkpoint_tensors() const {
  std::vector<Parameter> tensors = step_.forward.parameters;
  tensors.insert(tensors.end(), step_.optimizer_state.begin(), step_.optimizer_state.end());
  return tensors;
}

std::vector<float> Learner::read_whole(const Parameter& parameter) const {
  std::vector<float> values(parameter.type.elements());
  const auto parts = step_.sharded.find(parameter.name);
  const bool sharded = parts != step_.sharded.end();
  state_->read(parameter.name, program_.graph().type(parameter.value),
               values.data() + (sharded ? parts->second[group_.rank()].begin : 0));
  if (sharded) {
    group_.start_share(values.data(), parts->second, sizeof(float));
    group_.wait();
  }
  return values;
}

Snapshot Learner::snapshot() const {
  Snapshot snapshot{{}, totals()};
  for (const Parameter& parameter : checkpoint_tensors()) {
    snapshot.tensors[parameter.name] = to_file_layout(parameter, read_whole(parameter));
  }
  if (step_.scales_loss) {
    HostTensor& scale = snapshot.tensors[kLossScaleName] = {LossScale::type().shape, {0, 0}};
    state_->read(kLossScaleName, LossScale::type(), scale.values.data());
  }
  return snapshot;
}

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

}  // namespace flatout::inline engine

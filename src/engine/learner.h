#pragma once

#include <functional>

#include "data/loader.h"
#include "engine/step_graph.h"
#include "runtime/program.h"

namespace flatout::inline engine {

// All that training has changed on the device.
struct Snapshot {
  Weights tensors;  // the parameters and the optimizer's state
  Totals totals;
};

// A compiled training step, and the state it changes.
class Learner {
 public:
  // Compiles, but allocates nothing.
  Learner(StepGraph step, Backend& backend, const Ranks& ranks = {});

  Program& program() { return program_; }
  const Program& program() const { return program_; }
  std::int64_t state_bytes() const { return State::bytes_for(program_.graph()); }

  // `arena` has at least program().arena_bytes(). Optimizer state that `from` lacks starts at zero,
  // and an average at its parameter.
  void start(const Snapshot& from, DeviceBuffer arena);
  // Needed again whenever another program has used the arena.
  void prepare() { program_.run(Phase::prepare); }

  // Enqueues a whole step; it does not wait for the device. A batch that is larger than the graph
  // goes through in equal parts. Between them, `on_part` gets the number of samples done, and may
  // throw to abandon the step without a trace.
  void step(const Batch& batch, double learning_rate, std::uint64_t random_key = 0,
            const std::function<void(int)>& on_part = {});

  // Does not wait for the device, so on a GPU it lags by one step.
  Totals recent_totals() const;

  // These wait for the device. All ranks take a snapshot together.
  Totals totals() const;
  Snapshot snapshot() const;
  // Averaged, if the settings say so.
  Weights weights() const;
  const State& state() const { return *state_; }

  // The tensors of a snapshot, apart from the loss scale.
  std::vector<Parameter> checkpoint_tensors() const;

 private:
  // Sets each rank's share of this micro-batch, and returns this rank's rows of the part.
  Range divide(std::span<const int> sizes, StepValues& values);
  void write_inputs(const Batch& batch, Range rows);
  std::vector<float> read_whole(const Parameter& parameter) const;

  StepGraph step_;
  Backend& backend_;
  Group& group_;
  std::vector<float> rank_shares_;
  std::vector<std::byte> zero_target_;  // as long as a sample of any target
  Program program_;
  std::unique_ptr<State> state_;
  std::unique_ptr<Gauge> totals_gauge_;
};

// The model's tensors out of a snapshot's: the averages where there are any.
Weights model_weights(Weights tensors);

}  // namespace flatout::inline engine

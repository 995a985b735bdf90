#pragma once

#include <functional>

#include "data/loader.h"
#include "runtime/program.h"
#include "train/step_graph.h"

namespace flatout {

// All that training has changed on the device.
struct Snapshot {
  Weights tensors;  // the parameters, and the StepGraph's memory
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

  // `arena` has at least program().arena_bytes(). Memory that `from` lacks starts afresh.
  void start(const Snapshot& from, DeviceBuffer arena);
  // Needed again whenever another program has used the arena.
  void prepare() { program_.run(Phase::prepare); }

  // Enqueues a whole step; it does not wait for the device. A batch that is larger than the graph
  // goes through in equal parts. Between them, `on_part` gets the number of samples done, and may
  // throw to abandon the step without a trace.
  void step(const Batch& batch, double learning_rate, std::uint64_t random_key = 0,
            const std::function<void(int)>& on_part = {});

  // Without leaving the device idle, and so on a GPU without the last step.
  Totals recent_totals() const;

  // These wait for the device. All ranks take a snapshot together.
  Totals totals() const;
  Snapshot snapshot() const;
  // Averaged, if the recipe says so.
  Weights weights() const;
  const State& state() const { return *state_; }

  // The tensors of a snapshot, apart from the loss scale.
  std::vector<Parameter> kept_tensors() const;

 private:
  // Fills in what concerns the other ranks, and returns this rank's rows of the part.
  Range divide(std::span<const int> sizes, StepValues& values);
  void write_inputs(const Batch& batch, Range rows);
  std::vector<float> read_whole(const Parameter& parameter) const;

  StepGraph step_;
  Backend& backend_;
  Group& group_;
  std::vector<float> rank_shares_;
  Program program_;
  std::unique_ptr<State> state_;
  std::unique_ptr<Gauge> totals_gauge_;
};

// The model's tensors out of a snapshot's: the averages where there are any.
Weights model_weights(Weights tensors);

}  // namespace flatout

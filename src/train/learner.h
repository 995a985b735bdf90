#pragma once

#include "data/loader.h"
#include "runtime/program.h"
#include "train/step_graph.h"

namespace flatout {

// A compiled training step, and the state it changes.
class Learner {
 public:
  // Compiles, but allocates nothing.
  Learner(StepGraph step, Backend& backend);

  Program& program() { return program_; }
  std::int64_t state_bytes() const { return State::bytes_for(program_.graph()); }

  // `arena` has at least program().arena_bytes().
  void start(const Weights& weights, Buffer arena);

  void load(const Batch& batch, double learning_rate);
  // Enqueues a whole step; it does not wait for the device.
  void step(const Batch& batch, double learning_rate);

  // These wait for the device.
  Totals totals() const;
  Weights weights() const;
  const State& state() const { return *state_; }

 private:
  StepGraph step_;
  Backend& backend_;
  Program program_;
  std::unique_ptr<State> state_;
};

}  // namespace flatout

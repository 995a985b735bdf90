#pragma once

#include <span>

#include "data/loader.h"
#include "engine/device.h"
#include "runtime/program.h"

namespace flatout::inline engine {

// A compiled inference pass.
class Classifier {
 public:
  // Compiles, but allocates nothing.
  Classifier(const ModelSpec& spec, int batch_size, Device& device);
  Classifier(ForwardGraph forward, Device& device);

  Program& program() { return program_; }
  // For the start of a network, the number of its features.
  int classes() const {
    return static_cast<int>(forward_.graph.type(forward_.logits).elements() / batch_size());
  }
  // Of one sample.
  double flops() const;
  int batch_size() const { return static_cast<int>(forward_.graph.samples); }

  // Takes weights and memory of its own, and prepares.
  void start(const Weights& weights);
  std::int64_t own_bytes() const {
    return State::bytes_for(forward_.graph) + program_.arena_bytes();
  }
  // Or uses a learner's state and arena, with its averaged weights if it has any. Then call
  // prepare() whenever the learner has run.
  void share(const State& state, DeviceBuffer arena) {
    program_.bind(state, std::move(arena), kAverageSuffix);
  }
  void prepare() { program_.run(Phase::prepare); }

  // [batch.size][classes], valid until the next call.
  std::span<const float> logits(const Batch& batch);
  // The same in three stages. The next batch may be written before this one's logits are read, so
  // that its copy overlaps with the work.
  void write(const Batch& batch) { write(batch, {0, batch.size}); }
  void write(const Batch& batch, Range rows);
  void run() { program_.run(Phase::compute); }
  std::span<const float> read(int rows);

 private:
  Device& device_;
  ForwardGraph forward_;
  Program program_;
  std::unique_ptr<State> own_state_;
  std::vector<float> logits_;
};

}  // namespace flatout::inline engine

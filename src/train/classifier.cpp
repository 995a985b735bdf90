#include "train/classifier.h"

#include "train/weights.h"

namespace flatout {

Classifier::Classifier(const ModelSpec& spec, int batch_size, Device& device)
    : device_(device),
      forward_(build_inference_graph(spec, batch_size, device.fusion())),
      program_(forward_.graph, device.backend()) {}

void Classifier::start(const Weights& weights) {
  device_.require_memory(State::bytes_for(forward_.graph) + program_.arena_bytes(), batch_size());
  own_state_ = std::make_unique<State>(device_.backend(), forward_.graph);
  upload_weights(weights, forward_.parameters, *own_state_);
  share(*own_state_, device_.backend().allocate(program_.arena_bytes()));
  prepare();
}

std::span<const float> Classifier::logits(const Batch& batch) {
  program_.set_step({batch.size});
  program_.write(forward_.pixels, batch.pixels, batch.size);
  program_.run(Phase::compute);
  logits_.resize(static_cast<std::size_t>(batch.size) * classes());
  program_.read(forward_.logits, logits_.data(), batch.size);
  return logits_;
}

}  // namespace flatout

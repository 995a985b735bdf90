#include "engine/classifier.h"

#include "engine/batch_input.h"
#include "engine/weights.h"

namespace flatout::inline engine {

Classifier::Classifier(const ModelSpec& spec, int batch_size, Device& device)
    : Classifier(build_inference_graph(spec, batch_size, device.target()), device) {}

Classifier::Classifier(ForwardGraph forward, Device& device)
    : device_(device), forward_(std::move(forward)), program_(forward_.graph, device.backend()) {}

void Classifier::start(const Weights& weights) {
  device_.require_memory(own_bytes(), batch_size());
  own_state_ = std::make_unique<State>(device_.backend(), forward_.graph);
  upload_weights(weights, forward_.parameters, *own_state_);
  share(*own_state_, device_.backend().allocate(program_.arena_bytes()));
  prepare();
}

std::span<const float> Classifier::logits(const Batch& batch) {
  write(batch);
  run();
  return read(batch.size);
}

void Classifier::write(const Batch& batch, Range rows) {
  program_.set_step({static_cast<std::int32_t>(rows.size())});
  write_pixels(program_, forward_.pixels, batch, rows);
}

double Classifier::flops() const {
  double all = 0;
  for (const LaunchTime& launch : program_.launches(Phase::compute)) all += launch.flops;
  return all / batch_size();
}

std::span<const float> Classifier::read(int rows) {
  logits_.resize(static_cast<std::size_t>(rows) * classes());
  const std::int64_t frames = forward_.graph.type(forward_.logits).shape[0] / batch_size();
  program_.read(forward_.logits, logits_.data(), rows * frames);
  return logits_;
}

}  // namespace flatout::inline engine

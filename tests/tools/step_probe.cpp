// Runs a model on given batches and writes all that the comparison with PyTorch needs.
//
//   step_probe WEIGHTS BATCHES OUT CONFIG
//
// BATCHES holds "pixels" [steps, N, H, W, C] and "labels" [steps, N], and CONFIG is train's, with
// each step as an epoch. Dropout is left out, since no two programs draw the same masks. OUT.first
// gets the first batch's logits for inference and training and its gradients, and OUT gets the
// model after all the steps.

#include <cstdio>

#include "engine/classifier.h"
#include "engine/learner.h"
#include "engine/weights.h"
#include "model_io/open_model.h"
#include "options/defaults.h"
#include "train/step_settings.h"

namespace flatout {
namespace {

std::vector<float> read_output(Program& program, ValueId value) {
  const TensorType& type = program.graph().type(value);
  std::vector<float> values(type.elements());
  program.read(value, values.data(), type.shape[0]);
  return values;
}

ArchitecturePtr without_dropout(const ArchitecturePtr& network) {
  auto copy = std::make_shared<Architecture>(*network);
  copy->make = [network](const Preprocessing& input, int classes, const Variant& variant) {
    Network layers = network->make(input, classes, variant);
    for (Layer& layer : layers) {
      if (auto* dropout = layer.kind.as<DropoutLayer>()) dropout->rate = 0;
    }
    return layers;
  };
  return copy;
}

void probe(const std::vector<std::string>& words) {
  Observer silent;
  TrainOptions options = read_train_config(words.at(3));
  Device device(options.compute, silent);
  const TensorFile input = read_safetensors(words.at(1));
  const HostTensor& images = input.tensors.at("pixels");
  Preprocessing preprocessing = imagenet_preprocessing();
  preprocessing.height = static_cast<int>(images.shape[2]);
  preprocessing.width = static_cast<int>(images.shape[3]);
  const ModelSpec expected{open_network(options.model), preprocessing};
  const std::string sides = std::to_string(images.shape[2]) + 'x' + std::to_string(images.shape[3]);
  Model model = read_model_file(words.at(0), silent, {.expected = &expected, .img_size = sides});
  model.spec = {without_dropout(expected.network), preprocessing, model.spec.classes};
  const std::vector<float>& targets = input.tensors.at("labels").values;
  const std::vector<std::uint8_t> pixels(images.values.begin(), images.values.end());
  const std::vector<std::int32_t> labels(targets.begin(), targets.end());
  const std::int64_t steps = images.shape[0];
  const int size = static_cast<int>(images.shape[1]);
  const std::vector<float> shares(size);
  const auto batch = [&](std::int64_t step) {
    return Batch{size, &pixels[pixels.size() / steps * step], &labels[step * size],
                 &labels[step * size], shares.data()};
  };

  TensorFile first;
  Classifier classifier(model.spec, size, device);
  classifier.start(model.weights);
  const std::span<const float> logits = classifier.logits(batch(0));
  const Shape logits_shape{size, classifier.classes()};
  first.tensors["inference logits"] = {logits_shape, {logits.begin(), logits.end()}};

  options.batch_size = size;
  StepSettings settings = resolve_step_settings(options, model.spec, {model.spec.classes});
  const RateSchedule schedule = resolve_schedule(options, size);
  settings.accumulates = options.micro_batch.has_value();
  settings.forms_every_gradient = true;
  StepGraph graph =
      build_step_graph(model.spec, options.micro_batch.value_or(size), settings, device.target());
  for (const ValueId value : graph.gradients)
    graph.forward.graph.values[value].storage = Storage::output;
  Learner learner(graph, device.backend());
  learner.start({model.weights}, device.backend().allocate(learner.program().arena_bytes()));
  for (std::int64_t step = 0; step < steps; ++step) {
    learner.step(batch(step), schedule.at(step));
    if (step > 0) continue;
    const Shape program_shape = graph.forward.graph.type(graph.forward.logits).shape;
    first.tensors["training logits"] = {program_shape,
                                        read_output(learner.program(), graph.forward.logits)};
    for (std::size_t index = 0; index < graph.trained.size(); ++index) {
      first.tensors[graph.trained[index].name] = to_file_layout(
          graph.trained[index], read_output(learner.program(), graph.gradients[index]));
    }
  }
  write_safetensors(words.at(2) + ".first", first);
  write_model_file(words.at(2), {model.spec, learner.weights(), steps});
}

}  // namespace
}  // namespace flatout

int main(int argc, char** argv) {
  try {
    flatout::probe({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

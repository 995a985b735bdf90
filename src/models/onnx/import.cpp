#include <fmt/ranges.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "models/metadata.h"
#include "models/network_file/network_file.h"
#include "models/onnx/onnx.h"
#include "models/onnx/translator.h"
#include "store/imagenet_classes.h"

namespace flatout {
namespace {

// A graph that normalises its input itself is taken to want pixels from 0 to 1, unless all it does
// is GoogLeNet's change from ImageNet's normalisation to its own.
ModelSpec assumed_spec(const Translation& graph) {
  ModelSpec spec{nullptr, imagenet_preprocessing(), imagenet_classes()};
  Preprocessing& input = spec.preprocessing;
  input.interpolation = Interpolation::bilinear;
  input.crop_fraction = 224.0 / 256;
  input.channels = static_cast<int>(graph.input[1]);
  if (graph.factors[0] > 1 || graph.factors[0] < 0.1F || input.channels == 1) {
    input.mean.assign(input.channels, 0);
    input.deviation.assign(input.channels, graph.factors[0] < 0.1F ? 1 / 255.0F : 1);
  }
  if (graph.input[2] > 0) input.height = static_cast<int>(graph.input[2]);
  if (graph.input[3] > 0) input.width = static_cast<int>(graph.input[3]);
  if (std::max(input.height, input.width) <= 64) input.fit = Fit::squash;
  if (graph.classes > kMostClasses)
    reject("it has {} classes, but the limit is {}", graph.classes, kMostClasses);
  if (std::ssize(spec.classes) != graph.classes) spec.classes = numbered_classes(graph.classes);
  return spec;
}

Model imported(const onnx::ModelProto& file, const std::filesystem::path& path,
               Observer& observer) {
  Translation graph = translate(file.graph(), path.parent_path());
  Metadata metadata;
  for (const auto& entry : file.metadata_props()) metadata[entry.key()] = entry.value();
  const std::optional<ModelSpec> described = from_onnx_metadata(metadata);
  Model model{described ? *described : assumed_spec(graph), std::move(graph.weights)};
  Preprocessing& input = model.spec.preprocessing;
  if (input.channels != graph.input[1])
    reject("its metadata does not fit its input; export the model again");
  if (!described) {
    observer.warning(fmt::format(
        "{} does not describe itself; taking it to have {} (--classes names them), and to want "
        "pixels with mean {:.3} and deviation {:.3}",
        path.string(), graph.classes == 1000 ? "ImageNet's classes" : "numbered classes",
        fmt::join(input.mean, "/"), fmt::join(input.deviation, "/")));
  }
  for (int c = 0; c < input.channels; ++c) {
    input.deviation[c] /= graph.factors[c];
    input.mean[c] -= graph.offsets[c] * input.deviation[c];
  }
  model.spec.network =
      parse_network(graph.network_file, valid_utf8(path.stem().string()), "its layers");
  // What a model file could not hold is refused now.
  model.spec = from_metadata(to_metadata(model.spec), "its description");
  return model;
}

}  // namespace

Model read_onnx(const std::filesystem::path& path, Observer& observer) {
  const MappedFile content(path);
  onnx::ModelProto file;
  if (content.bytes().size() > INT32_MAX ||
      !file.ParseFromArray(content.bytes().data(), static_cast<int>(content.bytes().size())) ||
      !file.has_graph()) {
    reject("{} is not a whole ONNX file; export it again, or get a fresh copy", path.string());
  }
  Model model;
  try {
    model = imported(file, path, observer);
  } catch (const InputError& error) {
    reject("{}: {}", path.string(), error.what());
  }
  check_weights(model, path.string());
  return model;
}

}  // namespace flatout

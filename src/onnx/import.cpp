#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "flatout/text.h"
#include "models/assumptions.h"
#include "models/input_flags.h"
#include "models/metadata.h"
#include "models/network_file.h"
#include "models/positions.h"
#include "onnx/messages.h"
#include "onnx/onnx.h"
#include "onnx/translator.h"

namespace flatout::inline onnx {
namespace {

// The value of a white pixel, for a graph that normalises plain pixels itself. Nothing for one that
// leaves its input alone, or only narrows it, as GoogLeNet does with ImageNet's normalisation.
std::optional<float> white_of(const Translation& graph) {
  bool untouched = true;
  bool narrowed = true;
  for (const auto& [factor, offset] : graph.normalisation) {
    const float subtracted = -offset / factor;
    if (factor < 0.1F || subtracted > 2) return 255;
    untouched = untouched && factor == 1 && subtracted == 0;
    narrowed = narrowed && factor < 1;
  }
  if (graph.normalisation.size() == 3 && (untouched || narrowed)) return std::nullopt;
  return 1;
}

ModelSpec assumed_spec(const Translation& graph) {
  if (graph.classes > kMostClasses)
    reject("it has {} classes, but the limit is {}", graph.classes, kMostClasses);
  ModelSpec spec{nullptr, imagenet_preprocessing(), assumed_classes(graph.classes)};
  Preprocessing& input = spec.preprocessing;
  input.interpolation = Interpolation::bilinear;
  input.crop_fraction = 224.0 / 256;
  input.channels = static_cast<int>(graph.input[1]);
  if (const std::optional<float> white = white_of(graph)) {
    input.mean.assign(input.channels, 0);
    input.deviation.assign(input.channels, 1 / *white);
  }
  if (graph.input[2] > 0) input.height = static_cast<int>(graph.input[2]);
  if (graph.input[3] > 0) input.width = static_cast<int>(graph.input[3]);
  if (std::max(input.height, input.width) <= 64) input.fit = Fit::squash;
  return spec;
}

// A graph with free sides may pad otherwise at another size, but a pad layer stays as it is.
void warn_of_fixed_padding(const std::string& source, const ModelSpec& spec, Observer& observer) {
  const auto pads = [](const Layer& layer) { return layer.kind.as<PadLayer>() != nullptr; };
  if (std::ranges::none_of(spec.layers(), pads)) return;
  observer.warning(
      fmt::format("{} takes any size, but its padding was worked out for {}x{}; for another "
                  "--img-size, export it at that size",
                  source, spec.preprocessing.height, spec.preprocessing.width));
}

Model imported(const ::onnx::ModelProto& file, const std::filesystem::path& path,
               const PreprocessingOptions& flags, Observer& observer) {
  Translation graph = translate(file.graph(), path.parent_path());
  Metadata metadata;
  for (const auto& entry : file.metadata_props()) metadata[entry.key()] = entry.value();
  const std::optional<ModelSpec> described = from_onnx_metadata(metadata);
  Model model{described ? *described : assumed_spec(graph), std::move(graph.network.weights)};
  Preprocessing& input = model.spec.preprocessing;
  const auto differs = [&](int axis, int extent) {
    return graph.input[axis] > 0 && graph.input[axis] != extent;
  };
  if (differs(1, input.channels) || differs(2, input.height) || differs(3, input.width))
    reject("its metadata does not fit its input; export the model again");
  apply_flags(flags, input);
  if (!described) warn_of_assumptions(path.string(), model.spec, flags, observer);
  for (int c = 0; c < input.channels; ++c) {
    input.deviation[c] /= graph.normalisation[c].factor;
    input.mean[c] -= graph.normalisation[c].offset * input.deviation[c];
  }
  model.spec.network =
      parse_network(graph.network.text, valid_utf8(path.stem().string()), "its layers");
  model.has_unnamed_classes =
      !described && !model.spec.classes.empty() && model.spec.classes[0].id == "0";
  // What a model file could not hold is refused now.
  model.spec = from_metadata(to_metadata(model.spec), "its description");
  if (graph.input[2] == 0 || graph.input[3] == 0)
    warn_of_fixed_padding(path.string(), model.spec, observer);
  return model;
}

}  // namespace

Model read_onnx(const std::filesystem::path& path, const PreprocessingOptions& flags,
                Observer& observer) {
  const MappedFile content(path);
  ::onnx::ModelProto file;
  if (content.bytes().size() > INT32_MAX ||
      !file.ParseFromArray(content.bytes().data(), static_cast<int>(content.bytes().size())) ||
      !file.has_graph()) {
    reject("{} is not a whole ONNX file; export it again, or get a fresh copy", path.string());
  }
  Model model;
  try {
    model = imported(file, path, flags, observer);
  } catch (const InputError& error) {
    reject("{}: {}", path.string(), error.what());
  }
  check_weights(model, path.string());
  settle_positions(model);  // so that it can be fine-tuned at another size
  return model;
}

}  // namespace flatout::inline onnx

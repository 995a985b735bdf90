#include "models/model_file.h"

#include "base/error.h"
#include "models/input_flags.h"
#include "models/metadata.h"

namespace flatout::inline models {

namespace fs = std::filesystem;

constexpr const char* kFamiliarityKey = "flatout_unknown";

Model read_our_model(const fs::path& path, TensorFile file, const PreprocessingOptions& flags) {
  const ModelSpec spec = from_metadata(file.metadata, path.string());
  if (spec.quantization.bits != 0) {
    for (const Parameter& parameter : spec.parameters())
      decode_in(file, parameter.name, parameter.file_shape);
  }
  Model model{spec, std::move(file.tensors),
              file.counters.empty() ? 0 : file.counters.begin()->second};
  check_weights(model, path.string());
  Preprocessing& input = model.spec.preprocessing;
  apply_flags(flags, input);
  // Other input gives other features.
  if (file.metadata.contains(kFamiliarityKey) && input == spec.preprocessing)
    model.familiarity =
        read_familiarity(file.metadata[kFamiliarityKey], spec.feature_count(), path.string());
  if (!spec.quantization.grids.empty() &&
      (input.mean != spec.preprocessing.mean || input.deviation != spec.preprocessing.deviation)) {
    reject(
        "{} was calibrated with another --mean or --std; quantize the original with the new ones",
        path.string());
  }
  return model;
}

void write_model_file(const fs::path& path, Model model,
                      const std::map<std::string, CodedWeight>& coded) {
  TensorFile file{std::move(model.weights), {}, to_metadata(model.spec)};
  if (!model.familiarity.empty()) file.metadata[kFamiliarityKey] = to_text(model.familiarity);
  for (const Layer& layer : model.spec.layers()) {
    if (layer.kind.as<BatchNormLayer>() == nullptr) continue;
    file.counters[layer.name + ".num_batches_tracked"] = model.steps_trained;
  }
  for (const auto& [name, weight] : coded) weight.put_in(file, name);
  write_safetensors(path, file);
}

}  // namespace flatout::inline models

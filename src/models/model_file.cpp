#include "models/model_file.h"

#include "base/error.h"
#include "base/files.h"
#include "models/assumptions.h"
#include "models/foreign_weights.h"
#include "models/input_flags.h"
#include "models/metadata.h"
#include "models/onnx/onnx.h"
#include "store/other_formats.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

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
  if (!spec.quantization.grids.empty() &&
      (input.mean != spec.preprocessing.mean || input.deviation != spec.preprocessing.deviation)) {
    reject(
        "{} was calibrated with another --mean or --std; quantize the original with the new ones",
        path.string());
  }
  return model;
}

Model read_any_format(const fs::path& path, Observer& observer, const ModelHints& hints) {
  if (const MappedFile start(path);
      starts_as_onnx({reinterpret_cast<const char*>(start.bytes().data()), start.bytes().size()})) {
    return read_onnx(path, hints.flags, observer);
  }
  TensorFile file = read_tensor_file(
      path, [&](const Metadata& metadata) { refuse_if_newer(metadata, path.string()); });
  if (!file.choice.empty()) observer.warning(path.string() + ": " + file.choice);
  // Casting a whole state dict to half precision turns these counters into ordinary tensors.
  std::erase_if(file.tensors,
                [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); });
  return is_our_metadata(file.metadata)
             ? read_our_model(path, std::move(file), hints.flags)
             : import_weights(path, std::move(file.tensors), hints, observer);
}

}  // namespace

void write_model_file(const fs::path& path, Model model,
                      const std::map<std::string, CodedWeight>& coded) {
  TensorFile file{std::move(model.weights), {}, to_metadata(model.spec)};
  for (const Layer& layer : model.spec.layers()) {
    if (!std::holds_alternative<BatchNormLayer>(layer.kind)) continue;
    file.counters[layer.name + ".num_batches_tracked"] = model.steps_trained;
  }
  for (const auto& [name, weight] : coded) weight.put_in(file, name);
  write_safetensors(path, file);
}

Model read_model_file(const fs::path& path, Observer& observer, const ModelHints& hints) {
  Model model = read_any_format(path, observer, hints);
  split_lone_score(model, path.string(), observer);
  return model;
}

}  // namespace flatout

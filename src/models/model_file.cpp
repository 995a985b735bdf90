#include "models/model_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "models/metadata.h"
#include "models/onnx/onnx.h"
#include "store/imagenet_classes.h"
#include "store/other_formats.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

// DataParallel and torch.compile put a prefix on every name.
void strip_wrappers(Weights& weights) {
  for (const std::string_view prefix : {"module.", "_orig_mod.", "module.", "model."}) {
    if (!std::all_of(weights.begin(), weights.end(),
                     [&](const auto& entry) { return entry.first.starts_with(prefix); })) {
      continue;
    }
    Weights stripped;
    for (auto& [name, tensor] : weights) stripped[name.substr(prefix.size())] = std::move(tensor);
    weights = std::move(stripped);
  }
}

// The number of rows of the head, or else ImageNet's 1,000, so that a missing head is reported as
// a mismatch like any other.
std::int64_t class_count(const ModelSpec& spec, const Weights& weights) {
  const Network layers = spec.layers();
  const auto last = std::find_if(layers.rbegin(), layers.rend(),
                                 [](const Layer& layer) { return layer.per_class; });
  const auto head = weights.find(last->name + ".weight");
  const bool usable = head != weights.end() && !head->second.values.empty() &&
                      !head->second.shape.empty() && head->second.shape[0] <= kMostClasses;
  return usable ? head->second.shape[0] : 1000;
}

// The network that the tensors fit best: the expected one, or one made for photos.
ModelSpec guess_spec(const Weights& weights, const ModelSpec* expected) {
  std::vector<ModelSpec> candidates;
  if (expected != nullptr) {
    candidates.push_back(
        {expected->network, expected->network->photo_recipe.value_or(expected->preprocessing)});
  }
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (network->photo_recipe) candidates.push_back({network, *network->photo_recipe});
  }
  // The share of tensors, because a small network has few to miss.
  const auto misfit = [&](ModelSpec spec) {
    spec.classes.resize(spec.network->classes.value_or(class_count(spec, weights)));
    return static_cast<double>(mismatches(spec, weights).size()) /
           static_cast<double>(spec.parameters().size() + weights.size());
  };
  std::vector<double> misfits;
  std::ranges::transform(candidates, std::back_inserter(misfits), misfit);
  return candidates[std::ranges::min_element(misfits) - misfits.begin()];
}

Model import_weights(const fs::path& path, Weights weights, const ModelSpec* expected,
                     Observer& observer) {
  strip_wrappers(weights);
  const fs::path config = path.parent_path() / "config.json";
  const bool described = path.filename() == "model.safetensors" && fs::exists(config);
  Model model{described ? from_timm_config(read_file(config, kLargestTimmConfig), config.string())
                        : guess_spec(weights, expected),
              std::move(weights)};
  const std::int64_t count = class_count(model.spec, model.weights);
  if (std::ssize(model.spec.classes) != count) {
    model.spec.classes = imagenet_classes();
    if (std::ssize(model.spec.classes) != count) model.spec.classes = numbered_classes(count);
  }
  check_weights(model, path.string());
  if (!described) {
    const Preprocessing& input = model.spec.preprocessing;
    observer.warning(fmt::format(
        "{} does not describe itself; taking it as {} with {} (--classes names them), for pixels "
        "with mean {:.3} and deviation {:.3}",
        path.string(), model.spec.network->name,
        count == 1000 ? "ImageNet's classes" : "numbered classes", fmt::join(input.mean, "/"),
        fmt::join(input.deviation, "/")));
  }
  return model;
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

Model read_model_file(const fs::path& path, Observer& observer, const ModelSpec* expected) {
  if (const MappedFile start(path);
      starts_as_onnx({reinterpret_cast<const char*>(start.bytes().data()), start.bytes().size()})) {
    return read_onnx(path, observer);
  }
  TensorFile file = read_tensor_file(path);
  // Casting a whole state dict to half precision turns these counters into ordinary tensors.
  std::erase_if(file.tensors,
                [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); });
  if (!is_our_metadata(file.metadata)) {
    return import_weights(path, std::move(file.tensors), expected, observer);
  }
  const ModelSpec spec = from_metadata(file.metadata, path.string());
  if (spec.quantization.bits != 0) {
    for (const Parameter& parameter : spec.parameters())
      decode_in(file, parameter.name, parameter.file_shape);
  }
  Model model{spec, std::move(file.tensors),
              file.counters.empty() ? 0 : file.counters.begin()->second};
  check_weights(model, path.string());
  return model;
}

}  // namespace flatout

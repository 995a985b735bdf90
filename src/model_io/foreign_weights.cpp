#include "model_io/foreign_weights.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "model_io/timm_config.h"
#include "models/assumptions.h"
#include "models/input_flags.h"

namespace flatout::inline model_io {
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
std::int64_t output_count(const ModelSpec& spec, const Weights& weights) {
  const Network layers = spec.layers();
  const auto last = std::find_if(layers.rbegin(), layers.rend(),
                                 [](const Layer& layer) { return layer.per_class; });
  const auto head = last == layers.rend() ? weights.end() : weights.find(last->name + ".weight");
  const bool usable = head != weights.end() && !head->second.values.empty() &&
                      !head->second.shape.empty() && head->second.shape[0] <= kMostClasses;
  return spec.network->classes.value_or(usable ? head->second.shape[0] : 1000);
}

// The share of the tensors that do not fit, because a small network has few to miss.
double misfit(ModelSpec spec, const Weights& weights) {
  spec.classes.resize(output_count(spec, weights));
  return static_cast<double>(mismatches(spec, weights).size()) /
         static_cast<double>(spec.parameters().size() + weights.size());
}

// The expected network, or the one for photos that the tensors fit best.
ModelSpec guess_spec(const fs::path& path, const Weights& weights, const ModelSpec* expected) {
  ModelSpec best;
  double least = 2;
  if (expected != nullptr) {
    best = {expected->network,
            expected->network->photo_preprocessing.value_or(expected->preprocessing)};
    if (expected->network->size_step > 1) best.preprocessing = expected->preprocessing;
    least = misfit(best, weights);
  }
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (!network->photo_preprocessing || least == 0) continue;
    const ModelSpec spec{network, *network->photo_preprocessing};
    const double share = misfit(spec, weights);
    // What the user has named gives way only to a perfect fit.
    if (share >= least || (expected != nullptr && share > 0)) continue;
    best = spec;
    least = share;
  }
  if (expected == nullptr && least > 0.5 && !weights.empty()) {
    reject(
        "{} holds none of the built-in networks for photos (its first tensor is {}); export the "
        "model to ONNX, or to train from it, give its network file to --model and these weights to "
        "--pretrained",
        path.string(), weights.begin()->first);
  }
  return best;
}

// Under the names that timm looks for, or else if it has no such file and fits these tensors.
bool config_describes(const fs::path& config, const fs::path& path, const Weights& weights) {
  constexpr std::array kNames{"model.safetensors", "pytorch_model.bin", "pytorch_model.pth",
                              "model.pth"};
  std::error_code absent;
  if (path.filename() == kNames[0]) return fs::exists(config, absent);
  const std::optional<std::string> architecture = timm_architecture(config);
  if (!architecture) return false;
  if (std::ranges::count(kNames, path.filename().string()) > 0) return true;
  const ArchitecturePtr network = find_built_in(*architecture);
  return network && network->photo_preprocessing &&
         std::ranges::none_of(
             kNames,
             [&](const char* name) { return fs::exists(path.parent_path() / name, absent); }) &&
         misfit({network, *network->photo_preprocessing}, weights) == 0;
}

Model described_by(const fs::path& config_path, const fs::path& path, Weights weights,
                   Observer& observer) {
  const TimmConfig config = read_timm_config(config_path, config_path.string());
  Model model{config.spec, std::move(weights)};
  const std::int64_t outputs = output_count(model.spec, model.weights);
  model.spec.classes.resize(outputs);
  check_weights(model, path.string());
  // A lone output may come with the names of both its classes.
  if (outputs == 1 && config.labels.contains(1)) split_lone_score(model, path.string(), observer);
  model.spec.classes = classes_of(config, std::ssize(model.spec.classes), path.string(), observer);
  model.has_unnamed_classes = config.labels.empty() && model.spec.classes[0].id == "0";
  return model;
}

}  // namespace

Model import_weights(const fs::path& path, Weights weights, const ModelHints& hints,
                     Observer& observer) {
  strip_wrappers(weights);
  const fs::path config = path.parent_path() / "config.json";
  if (config_describes(config, path, weights)) {
    if (path.filename() != "model.safetensors") {
      observer.note(
          fmt::format("Taking {} as the description of {}", config.string(), path.string()));
    }
    Model model = described_by(config, path, std::move(weights), observer);
    apply_flags(hints.flags, model.spec.preprocessing);
    return model;
  }
  Model model{guess_spec(path, weights, hints.expected), std::move(weights)};
  model.spec.classes = assumed_classes(output_count(model.spec, model.weights));
  check_weights(model, path.string());
  apply_flags(hints.flags, model.spec.preprocessing);
  model.has_unnamed_classes = model.spec.classes[0].id == "0";
  warn_of_assumptions(path.string(), model.spec, hints.flags, observer);
  return model;
}

}  // namespace flatout::inline model_io

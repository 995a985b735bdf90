#include "model_io/foreign_weights.h"

#include <algorithm>

#include "base/error.h"
#include "model_io/image_processor.h"
#include "model_io/model_config.h"
#include "model_io/network_match.h"
#include "model_io/transformers_names.h"
#include "model_io/wrappers.h"
#include "models/assumptions.h"
#include "models/input_flags.h"

namespace flatout::inline model_io {
namespace {

namespace fs = std::filesystem;

// DINOv2 uses it only in its own pretraining.
constexpr const char* kMaskToken = "mask_token";

// Under the names that its program looks for, or else if it has no such file and fits these
// tensors.
bool config_describes(const fs::path& config, const fs::path& path, const Weights& weights,
                      const ModelHints& hints) {
  std::error_code absent;
  if (path.filename() == kWeightsNames[0]) return fs::exists(config, absent);
  const ConfigOrigin origin = origin_of_config(config);
  if (origin.timm_architecture.empty() && !origin.is_transformers) return false;
  if (std::ranges::count(kWeightsNames, path.filename().string()) > 0) return true;
  if (origin.is_transformers) return has_transformers_names(weights);
  const auto lies_beside = [&](const char* name) {
    return fs::exists(path.parent_path() / name, absent);
  };
  const ArchitecturePtr network = find_built_in(origin.timm_architecture);
  return network && network->photo_preprocessing &&
         std::ranges::none_of(kWeightsNames, lies_beside) &&
         misfit(match_preset(network, weights, hints), weights) == 0;
}

void read_processor_beside(const fs::path& path, ModelConfig& config, const ModelHints& hints,
                           Observer& observer) {
  const fs::path processor = path.parent_path() / kProcessorName;
  std::error_code absent;
  if (fs::exists(processor, absent)) {
    config.spec.preprocessing =
        read_image_processor(processor, processor.string(), config.transformers_type);
  } else {
    observer.warning(fmt::format("{} has no {} beside it, so this is assumed: {}", path.string(),
                                 kProcessorName,
                                 assumed_input(config.spec.preprocessing, hints.flags)));
  }
}

void name_classes(Model& model, const ModelConfig& config, const std::string& source,
                  Observer& observer) {
  // A lone output may come with the names of both its classes.
  if (config.labels.contains(1)) split_lone_score(model, source, observer);
  model.spec.classes = classes_of(config, std::ssize(model.spec.classes), source, observer);
  model.has_unnamed_classes = config.labels.empty() && model.spec.classes[0].id == "0";
}

Model described_by(const fs::path& config_path, const fs::path& path, Weights weights,
                   const ModelHints& hints, Observer& observer) {
  ModelConfig config = read_model_config(config_path, config_path.string());
  if (!config.transformers_type.empty()) {
    read_processor_beside(path, config, hints, observer);
    rename_from_transformers(weights, config.transformers_type);
  }
  weights.erase(kMaskToken);
  // The described size may be one that the patches do not fill, whose remedy this flag is.
  if (config.spec.network->size_step > 1)
    override_input(config.spec.preprocessing, hints.img_size, "");
  const NetworkMatch match = match_network(config.spec, weights, hints);
  Model model{match.spec, std::move(weights)};
  settle_head(model, match.head, hints.head_optional, path.string(), observer);
  if (match.head.is_usable()) name_classes(model, config, path.string(), observer);
  apply_flags(hints.flags, model.spec.preprocessing);
  return model;
}

Model guessed(const std::string& source, Weights weights, const ModelHints& hints,
              Observer& observer) {
  weights.erase(kMaskToken);
  const NetworkMatch match = guess_network(weights, hints, source);
  Model model{match.spec, std::move(weights)};
  settle_head(model, match.head, hints.head_optional, source, observer);
  apply_flags(hints.flags, model.spec.preprocessing);
  ModelSpec assumed{model.spec.network, model.spec.preprocessing};
  if (match.head.is_usable()) {
    assumed.classes = model.spec.classes = assumed_classes(std::ssize(model.spec.classes));
    model.has_unnamed_classes = model.spec.classes[0].id == "0";
  }
  warn_of_assumptions(source, assumed, hints.flags, observer);
  if (!match.lookalike.empty()) {
    observer.warning(fmt::format(
        "{0} fits {1} just as well, which computes otherwise; if that is its network, put timm's "
        "config.json beside it, or train with --model {1} --pretrained {0}",
        source, match.lookalike));
  }
  return model;
}

}  // namespace

Model import_weights(const fs::path& path, Weights weights, const ModelHints& hints,
                     Observer& observer) {
  strip_wrappers(weights, hints.expected);
  const fs::path config = path.parent_path() / kConfigName;
  if (!config_describes(config, path, weights, hints))
    return guessed(path.string(), std::move(weights), hints, observer);
  if (path.filename() != kWeightsNames[0] && path.filename() != kWeightsNames[1]) {
    observer.note(
        fmt::format("Taking {} as the description of {}", config.string(), path.string()));
  }
  return described_by(config, path, std::move(weights), hints, observer);
}

}  // namespace flatout::inline model_io

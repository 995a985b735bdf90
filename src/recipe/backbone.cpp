#include "recipe/backbone.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <utility>
#include "data/presets.h"
#include "features/head.h"
#include "model_io/open_model.h"
#include "recipe/route.h"

#include "base/error.h"
#include "train/starting_model.h"

namespace flatout::inline recipe {
namespace {

constexpr int kPatch = 14;

// About `side` by `side` patches. Oblong images keep their shape, within reason. The usual photo
// formats do not count as that, since a set has them both upright and on their side.
ImageSize size_for(int side, const ImageSurvey& survey) {
  constexpr double kOblong = 1.6;
  constexpr double kMostOblong = 6;
  double aspect = std::clamp(survey.median_aspect, 1 / kMostOblong, kMostOblong);
  if (aspect < kOblong && aspect > 1 / kOblong) aspect = 1;
  const auto pixels = [](double patches) {
    return kPatch * static_cast<int>(std::lround(patches));
  };
  return {pixels(side / std::sqrt(aspect)), pixels(side * std::sqrt(aspect))};
}

}  // namespace

Backbone::Backbone(const TrainOptions& asked, const RunInputs& inputs, Observer& observer)
    : options_(asked), data_(inputs.data), survey_(inputs.survey) {
  const bool names_weights = options_.pretrained != "auto" && options_.pretrained != "yes";
  if (options_.model.empty() && !names_weights) options_.model = kDefaultBackbone;
  if (options_.pretrained == "auto" && open_network(options_.model)) options_.pretrained = "yes";

  const bool takes_clips = options_.reading.frames > 1;
  may_try_lstm_ = takes_clips && options_.time_head.empty();
  if (may_try_lstm_) options_.time_head = time_head_name(TimeHead::motion);
  // A run's own model keeps its input, so that its features can be used again.
  if (!options_of_starting_run(options_)) {
    // No crop can then hide what holds the label.
    if (options_.fit.empty() && !options_.preprocessing.crop_pct) options_.fit = "squash";
    // DINOv2 was trained on views of several sizes, so it loses little on smaller ones.
    const bool is_dinov2 =
        (options_.model + options_.pretrained).find("dinov2") != std::string::npos;
    if (is_dinov2 && options_.img_size.empty()) {
      options_.img_size = to_string(size_for(is_tiny(survey_) ? 10 : 12, survey_));
      if (!takes_clips) larger_ = size_for(16, survey_);
    }
  }
  first_ = open(options_, observer);
  first_spec_ = first_->spec;
}

bool Backbone::has_linear_head() const { return stored_layer(first_spec_).has_value(); }

Model Backbone::open(TrainOptions& options, Observer& observer) const {
  Model model = starting_model(options, data_, survey_, observer);
  model.spec.preprocessing.pixels = survey_.rule;
  return model;
}

void Backbone::settle(TrainOptions& options) const {
  options.model = options_.model;
  options.pretrained = options_.pretrained;
}

Model Backbone::model_at(int size) {
  if (size == 0 && first_) return *std::exchange(first_, std::nullopt);
  TrainOptions options = options_;
  if (size > 0) options.img_size = to_string(*larger_);
  Observer quiet;
  return open(options, quiet);
}

Model Backbone::model_with_lstm() const {
  TrainOptions options = options_;
  options.time_head = time_head_name(TimeHead::bilstm);
  Observer quiet;
  return open(options, quiet);
}

std::optional<Backbone> backbone_for_stages(const TrainOptions& options, const RunInputs& inputs,
                                            Observer& observer) {
  // Tiny images can be learned from scratch in little time, so they never need a download.
  const bool may_start_from_nothing = options.effort.empty() && options.model.empty() &&
                                      options.pretrained == "auto" && is_tiny(inputs.survey);
  if (may_start_from_nothing && !resembles_photos(inputs.survey)) return std::nullopt;
  std::optional<Backbone> backbone;
  try {
    backbone.emplace(options, inputs, observer);
  } catch (const InputError& error) {
    const bool is_default = options.model.empty() && options.pretrained == "auto";
    if (is_default && options.effort.empty() && !may_start_from_nothing)
      reject(
          "{}. A copy of its folder from another machine works with --pretrained FOLDER --effort "
          "normal",
          error.what());
    if (!may_start_from_nothing) throw;
    observer.note(fmt::format(
        "A small network is trained from scratch, as the pretrained one is not to be had: {}",
        error.what()));
    return std::nullopt;
  }
  if (!backbone->has_linear_head()) {
    if (options.effort.empty()) return std::nullopt;
    reject(
        "--effort needs a network whose head is one linear layer, which that of {} is not; leave "
        "it out",
        backbone->name());
  }
  return backbone;
}

}  // namespace flatout::inline recipe

#include "predict/inference_model.h"

#include <algorithm>

#include "base/error.h"
#include "data/samples.h"
#include "data/survey.h"
#include "model_io/open_model.h"
#include "models/input_flags.h"
#include "options/checks.h"

namespace flatout::inline predicting {

Model open_for_inference(const InferenceOptions& options, Observer& observer) {
  check_batch_size(options.batch_size);
  Model model = open_model(options.model, observer,
                           {.flags = options.preprocessing,
                            .img_size = options.img_size,
                            .head_optional = !options.needs_head});
  initialize_missing(model, 0);
  const Preprocessing as_trained = model.spec.preprocessing;
  override_input(model.spec.preprocessing, options.img_size, options.fit,
                 options.preprocessing.crop_pct);
  if (const std::optional<int> frames = options.reading.frames) {
    check_range("frames", *frames, model.spec.takes_clips() ? 2 : 1, kMostFrames);
    if (!model.spec.takes_clips() && *frames > 1)
      reject("{} takes single images; leave out --frames, or train a model on clips",
             options.model);
    model.spec.preprocessing.frames = *frames;
  }
  check_range("every", options.every, 0.01, 1e6);
  PixelRule& rule = model.spec.preprocessing.pixels;
  rule = overridden(rule, pixel_flags(options.reading));
  if (model.spec.preprocessing != as_trained) model.familiarity = {};
  if (!options.img_size.empty()) {
    check_weights(model, options.model + " at --img-size " + options.img_size);
  }
  if (!options.classes.empty()) {
    std::vector<ClassLabel> named = read_class_file(options.classes);
    if (named.size() != model.spec.classes.size()) {
      reject("{} names {} classes, but {} has {}; give one name a line, in output order",
             options.classes, named.size(), options.model, model.spec.classes.size());
    }
    model.spec.classes = std::move(named);
    model.has_unnamed_classes = false;
  }
  return model;
}

ReadOptions reading_for(ReadOptions asked, const ModelSpec& spec) {
  if (asked.multi_label.value_or(spec.is_multi_label()) != spec.is_multi_label()) {
    reject("the model gives {}; leave out --{}multi-label",
           spec.is_multi_label() ? "several labels" : "one label",
           spec.is_multi_label() ? "no-" : "");
  }
  if (spec.is_multi_label()) asked.multi_label = true;
  asked.frames = spec.preprocessing.frames;
  return asked;
}

int batch_size_for(const InferenceOptions& options, const ModelSpec& spec, std::int64_t samples) {
  // Enough pixels to keep every core busy; more would only cost memory.
  constexpr std::int64_t kBatchPixels = 16 * 224 * 224;
  const std::int64_t pixels = spec.input_size().area() * spec.preprocessing.frames;
  const auto automatic = static_cast<int>(std::clamp<std::int64_t>(kBatchPixels / pixels, 1, 128));
  return static_cast<int>(
      std::clamp<std::int64_t>(samples, 1, options.batch_size.value_or(automatic)));
}

}  // namespace flatout::inline predicting

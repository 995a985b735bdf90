#include "train/run_inputs.h"

#include <filesystem>

#include "base/error.h"
#include "base/machine.h"
#include "data/unsupported.h"
#include "model_io/open_model.h"
#include "run/lineage.h"
#include "run/resume.h"

namespace flatout::inline training {
namespace {

// For its pixel rule and its frames. Published models have neither, so nothing is downloaded for
// this.
Preprocessing input_of_starting_model(const TrainOptions& options) {
  for (const std::string& name : {options.model, options.pretrained}) {
    std::error_code absent;
    if (!std::filesystem::exists(name, absent) || open_network(name)) continue;
    try {
      Observer quiet;
      Preprocessing input = open_model(name, quiet).spec.preprocessing;
      return_freed_memory();
      return input;
    } catch (const InputError&) {
      // Opening it for training will say what is wrong, or have the flags that it needs.
      break;
    }
  }
  return {};
}

ImageSurvey survey_for_run(TrainOptions& options, const TrainingData& data,
                           const PixelRule* resumed, Context context) {
  RuleRequest request = rule_request(options.reading);
  if (resumed == nullptr) {
    const Preprocessing earlier = input_of_starting_model(options);
    request.earlier = earlier.pixels;
    if (data.train.are_clips() && !options.reading.frames)
      options.reading.frames = earlier.frames > 1 ? earlier.frames : kUsualFrames;
  } else if (overridden(*resumed, pixel_flags(options.reading)) == *resumed) {
    request = {*resumed, true};
  } else {
    reject(
        "{0} was trained with {1}, and cannot go on with {2}; leave that out, or start a new run "
        "from its weights with --model {0}",
        options.out, resumed->is_settled() ? describe(*resumed) : "the default pixel rule",
        describe(request.given));
  }
  // Their loaders will warn.
  Observer quiet;
  for (const Samples* part : {&data.train, &data.validation, &data.test}) {
    check_for_unsupported(*part, options.loading, quiet);
  }
  ImageSurvey survey = survey_images(data.train, context, request);
  for (const Samples* part : {&data.validation, &data.test}) check_applied_rule(*part, survey.rule);
  const PixelFlags flags = flags_of(survey.rule);
  options.reading.bands = flags.bands;
  options.reading.pixel_range = flags.pixel_range;
  options.reading.alpha = flags.alpha;
  return survey;
}

}  // namespace

RunInputs open_run_inputs(TrainOptions& options, const Checkpoint* resumed, Context context) {
  RunInputs inputs;
  TrainingDataRequest request =
      data_request(options, resumed != nullptr ? &resumed->state : nullptr);
  request.keeps_content_keys = true;
  if (resumed == nullptr) {
    if (auto inherited = record_of_start(options, context)) {
      inputs.record = std::move(*inherited);
      if (!options.score_seen) request.inherited = &inputs.record;
    }
  }
  inputs.data = open_training_data(request, context);
  if (resumed != nullptr && inputs.data.validates_on_test && options.patience > 0 &&
      options_to_resume(options.out).patience == 0) {
    reject(
        "{0} has no validation data, and --patience would choose an epoch on its test part; leave "
        "it out, or start a new run with --model {0}",
        options.out);
  }
  inputs.survey =
      survey_for_run(options, inputs.data,
                     resumed != nullptr ? &resumed->spec.preprocessing.pixels : nullptr, context);
  return inputs;
}

}  // namespace flatout::inline training

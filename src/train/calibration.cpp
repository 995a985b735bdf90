#include "train/calibration.h"

#include "features/head.h"
#include "features/model_pass.h"

namespace flatout::inline training {
namespace {

// Nothing is chosen on a test part, and a model is too sure of what it was trained on.
Samples fit_to_calibrate_on(const RunInputs& inputs) {
  const Samples& validation = inputs.data.validation;
  Rows unseen;
  for (std::uint32_t sample = 0; sample < validation.size() && !inputs.data.validates_on_test;
       ++sample) {
    if (!inputs.record.has_trained_on(validation.content_key(sample))) unseen.push_back(sample);
  }
  return validation.subset(std::move(unseen));
}

}  // namespace

void calibrate_model(Model& model, const RunInputs& inputs, bool may_scale_head, Device& device) {
  constexpr std::size_t kFewestImages = 30;
  if (model.spec.feature_count() == 0) return;
  const ModelPass held_out = pass_over_some(model, fit_to_calibrate_on(inputs), device);
  if (can_learn_familiarity(model.spec))
    model.familiarity = learn_familiarity(
        pass_over_each_class(model, inputs.data.train, device).features, held_out.features);
  // Thresholds of several labels hold only for the scores that they were chosen on.
  if (may_scale_head && !model.spec.is_multi_label() &&
      held_out.trial.labels.size() >= kFewestImages)
    sharpen(model, calibrate(held_out.trial, {}).sharpness);
}

}  // namespace flatout::inline training

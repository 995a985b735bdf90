#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/image_size.h"
#include "train/run_inputs.h"

namespace flatout::inline recipe {

// The pretrained network of a run that works in stages, and the sizes at which it may be used.
class Backbone {
 public:
  // Opens it at the first size. Throws InputError if it cannot be had.
  Backbone(const TrainOptions& asked, const RunInputs& inputs, Observer& observer);

  const std::string& name() const { return first_spec_.network->name; }
  const ModelSpec& first_spec() const { return first_spec_; }
  bool has_linear_head() const;
  // Puts the network and its weights into `options`, in place of what was left open.
  void settle(TrainOptions& options) const;

  // One or two, the smaller first.
  int sizes() const { return larger_ ? 2 : 1; }
  // With the starting model's head for the classes that it knows.
  Model model_at(int size);
  // For clips, unless --time-head has chosen: the first model with a bidirectional LSTM.
  bool may_try_lstm() const { return may_try_lstm_; }
  Model model_with_lstm() const;

 private:
  Model open(TrainOptions& options, Observer& observer) const;

  TrainOptions options_;
  TrainingData data_;
  ImageSurvey survey_;
  std::optional<ImageSize> larger_;
  bool may_try_lstm_ = false;
  std::optional<Model> first_;
  ModelSpec first_spec_;
};

// For options that may work in stages. Unset if the data or the model calls for steps.
std::optional<Backbone> backbone_for_stages(const TrainOptions& options, const RunInputs& inputs,
                                            Observer& observer);

}  // namespace flatout::inline recipe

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

  const std::string& name() const { return name_; }
  bool has_linear_head() const { return has_linear_head_; }
  // Puts the network and its weights into `options`, in place of what was left open.
  void settle(TrainOptions& options) const;

  // One or two, the smaller first.
  int sizes() const { return larger_ ? 2 : 1; }
  // With the starting model's head for the classes that it knows.
  Model model_at(int size);

 private:
  Model open(TrainOptions& options, Observer& observer) const;

  TrainOptions options_;
  TrainingData data_;
  ImageSurvey survey_;
  std::optional<ImageSize> larger_;
  std::optional<Model> first_;
  std::string name_;
  bool has_linear_head_ = false;
};

}  // namespace flatout::inline recipe

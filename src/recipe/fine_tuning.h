#pragma once

#include <filesystem>
#include <string>

#include "recipe/frozen_stage.h"
#include "recipe/inner_run.h"

namespace flatout::inline recipe {

// The stage that trains all layers, from a frozen stage's model. Some training images are kept out
// of it, to judge whether it did any good.
class FineTuning {
 public:
  // All three must outlive it.
  FineTuning(FrozenStage& start, const RunInputs& inputs, Device& device);

  // False if there are too few images to judge it by.
  bool is_possible() const { return judges_.size() > 0; }
  std::int64_t training_images() const { return training_.size(); }

  struct Result {
    InnerResult run;
    std::optional<Model> model;  // unset if it was interrupted
    bool is_better = false;
    std::string evidence;  // in words
  };
  // `options` have their epochs set.
  Result run(TrainOptions options, const std::filesystem::path& folder);

 private:
  Rows rows_of(bool judging) const;
  void choose_augmentation(AugmentOptions& augmentation, const Model& model, const FittedHead& head,
                           const DataOptions& loading);

  FrozenStage& start_;

  const RunInputs& inputs_;
  Device& device_;
  std::vector<bool> is_judge_;  // by sample
  Samples training_;
  Samples judges_;
};

}  // namespace flatout::inline recipe

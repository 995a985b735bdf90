#pragma once

#include <vector>

#include "features/head_fitter.h"
#include "train/run_inputs.h"

// --folds: every training image is scored by a model that was made without it.
namespace flatout::inline recipe {

// For solved heads. Each fold chooses its own penalty and its own stage, so that no choice has
// seen the images that score it.
class FoldedHeads {
 public:
  explicit FoldedHeads(int folds) : folds_(folds) {}
  void add_stage(HeadFitter& fitter, Observer& observer);
  Outcomes outcomes() const;

 private:
  struct Best {
    std::optional<double> loss;
    Outcomes outcomes;
  };
  std::vector<Best> folds_;
};

// `inputs.record` is that of the model which the run started from.
Headline folded_headline(Outcomes outcomes, const TrainOptions& options, const ModelSpec& spec,
                         const RunInputs& inputs);

// Repeats a finished run, whose settled options these are, once for each fold.
void cross_validate_by_steps(const TrainOptions& options, RunInputs inputs, TrainResult& result,
                             Observer& observer);

}  // namespace flatout::inline recipe

#pragma once

#include <filesystem>
#include <memory>

#include "engine/device.h"
#include "features/head_choice.h"

namespace flatout::inline features {

// All of a model that follows its stored layer.
struct FittedHead {
  Weights tensors;  // calibrated
  std::vector<float> thresholds;
  double loss = 0;  // on the rows that it was fitted to
  double top1 = 0;
  int iterations = 0;

  void put_into(Model& model) const;
};

// Fits a model's head to stored features.
class HeadFitter {
 public:
  // The table must outlive it.
  HeadFitter(const FeatureTable& table, HeadProblem problem)
      : table_(table), problem_(std::move(problem)) {}
  virtual ~HeadFitter() = default;

  const FeatureTable& table() const { return table_; }
  const HeadProblem& problem() const { return problem_; }

  // Cross-validates on these rows. Fitters of tables with the same rows have the same folds.
  virtual PenaltyChoice choose(const Rows& rows) = 0;
  FittedHead fit(const Rows& rows, const PenaltyChoice& choice);
  // `table` may be another one of the same features.
  virtual Trial try_on(const FittedHead& head, const FeatureTable& table, const Rows& rows) = 0;
  Outcomes judge(const FittedHead& head, const FeatureTable& table, const Rows& rows);

 private:
  virtual FittedHead fit_tensors(const Rows& rows, const PenaltyChoice& choice) = 0;

  const FeatureTable& table_;
  HeadProblem problem_;
};

// Scratch files go to `folder`.
std::unique_ptr<HeadFitter> make_fitter(const ModelSpec& spec, const FeatureTable& table,
                                        HeadProblem problem, const std::filesystem::path& folder,
                                        Device& device);

}  // namespace flatout::inline features

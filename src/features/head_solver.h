#pragma once

#include <optional>
#include <vector>

#include "base/context.h"
#include "features/head.h"
#include "features/head_loss.h"

namespace flatout::inline features {

struct HeadProblem {
  const Task& task;
  int classes = 0;
  std::vector<float> class_weights;  // empty: all 1
  std::optional<Head> prior;         // the penalty pulls towards this; unset: towards zeros
  std::int64_t memory_bytes = 0;     // features beyond this are read again in each iteration
  std::uint64_t seed = 0;
  bool scales_each_feature = false;  // for features of different kinds
};

// Minimises a linear head's loss plus an L2 penalty, by L-BFGS.
class HeadSolver {
 public:
  // A head for features that are centred and scaled, which makes the problem easier to solve.
  using Point = std::vector<double>;
  struct Solution {
    Point point;
    double loss = 0;  // on the rows that it was solved for, without the penalty
    double top1 = 0;
    int iterations = 0;
  };
  enum class Exactness : std::uint8_t { for_a_trial, full };

  // The table must outlive it.
  HeadSolver(const FeatureTable& table, HeadProblem problem, Context context);

  const FeatureTable& table() const { return table_; }
  const HeadProblem& problem() const { return problem_; }
  const Point& origin() const { return origin_; }

  // The penalty is that of a Gaussian prior under which a class score has this variance. So it
  // means the same for any number of rows, and any number and scale of features.
  Solution solve(const Rows& rows, double variance, Point start, Exactness exactness);
  // With all scores multiplied by `sharpness`.
  Head head_at(const Point& point, double sharpness = 1) const;

 private:
  class Objective;
  void measure_features();
  Point point_of(const Head& head) const;

  const FeatureTable& table_;
  HeadProblem problem_;
  Observer& observer_;
  HeadLoss loss_;
  std::vector<float> mean_;
  std::vector<float> scales_;  // give the features a mean variance of 1
  Point origin_;
};

}  // namespace flatout::inline features

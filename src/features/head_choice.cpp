#include "features/head_choice.h"

#include <algorithm>

#include "features/folds.h"

namespace flatout::inline features {
namespace {

constexpr double kUntestedVariance = 256;

// A large set needs neither all of its rows nor all folds to tell one penalty from the next.
std::vector<Fold> trial_folds(const HeadSolver& solver, const Rows& rows) {
  constexpr int kFolds = 5;
  constexpr std::ptrdiff_t kMostRows = 10'000;
  constexpr std::ptrdiff_t kMostScores = 1'000'000;
  const std::vector<FeatureTable::Row>& all = solver.table().rows;
  const Rows some(rows.begin(), rows.begin() + std::min(std::ssize(rows), kMostRows));
  std::vector<Fold> folds = make_folds(all, some, kFolds, solver.problem().seed);
  for (Fold& fold : folds) {
    // An image whose class is missing from the rest is wrong whatever the penalty.
    std::vector<bool> known(solver.problem().classes);
    for (const std::uint32_t row : fold.training) known[all[row].label] = true;
    std::erase_if(fold.held_out, [&](std::uint32_t row) { return !known[all[row].label]; });
  }
  std::erase_if(folds, [](const Fold& fold) { return fold.held_out.empty(); });
  const std::size_t most =
      std::max<std::ptrdiff_t>(1, kMostScores / (std::ssize(some) * solver.problem().classes));
  folds.resize(std::min(folds.size(), most));
  return folds;
}

}  // namespace

Trial try_head(const Head& head, const FeatureTable& table, const Rows& rows) {
  Trial trial{static_cast<int>(head.biases.size()), {}, head.scores(table, rows)};
  for (const std::uint32_t row : rows) trial.labels.push_back(table.rows[row].label);
  return trial;
}

PenaltyChoice choose_penalty(HeadSolver& solver, const Rows& rows) {
  constexpr int kWeakest = 1 << 20;
  constexpr int kPatience = 2;
  const std::vector<Fold> folds = trial_folds(solver, rows);
  PenaltyChoice best{kUntestedVariance, {}, {}, solver.origin()};
  std::vector<HeadSolver::Point> points(folds.size(), solver.origin());
  // From strong to weak, as each solution is then a good start for the next.
  for (int variance = 1, misses = 0; !folds.empty() && variance <= kWeakest && misses < kPatience;
       variance *= 4) {
    Trial all{solver.problem().classes};
    for (std::size_t fold = 0; fold < folds.size(); ++fold) {
      points[fold] = solver
                         .solve(folds[fold].training, variance, std::move(points[fold]),
                                HeadSolver::Exactness::for_a_trial)
                         .point;
      const Trial part =
          try_head(solver.head_at(points[fold]), solver.table(), folds[fold].held_out);
      all.labels.insert(all.labels.end(), part.labels.begin(), part.labels.end());
      all.scores.insert(all.scores.end(), part.scores.begin(), part.scores.end());
    }
    const Calibration calibration = calibrate(all, solver.problem().class_weights);
    ++misses;
    if (!best.trial.labels.empty() && !(calibration.loss < best.calibration.loss)) continue;
    best = {static_cast<double>(variance), std::move(all), calibration, points[0]};
    misses = 0;
  }
  return best;
}

SolvedHead solve_head(HeadSolver& solver, const Rows& rows, const PenaltyChoice& choice) {
  const HeadSolver::Solution solution =
      solver.solve(rows, choice.variance, choice.start, HeadSolver::Exactness::full);
  return {solver.head_at(solution.point, choice.calibration.sharpness), solution.loss,
          solution.top1, solution.iterations};
}

}  // namespace flatout::inline features

#include "features/head_choice.h"

#include <algorithm>

namespace flatout::inline features {
namespace {

constexpr double kUntestedVariance = 256;

}  // namespace

// A large set needs neither all of its rows nor all folds to tell one head from the next.
std::vector<Fold> trial_folds(const FeatureTable& table, const HeadProblem& problem,
                              const Rows& rows) {
  constexpr int kFolds = 5;
  constexpr std::ptrdiff_t kMostRows = 10'000;
  constexpr std::ptrdiff_t kMostScores = 1'000'000;
  const std::vector<FeatureTable::Row>& all = table.rows;
  const Rows some(rows.begin(), rows.begin() + std::min(std::ssize(rows), kMostRows));
  std::vector<Fold> folds = make_folds(all, some, kFolds, problem.seed);
  for (Fold& fold : folds) {
    // An image whose class is missing from the rest is wrong whatever the penalty.
    std::vector<bool> known(problem.classes);
    for (const std::uint32_t row : fold.training) known[all[row].label] = true;
    std::erase_if(fold.held_out, [&](std::uint32_t row) { return !known[all[row].label]; });
  }
  std::erase_if(folds, [](const Fold& fold) { return fold.held_out.empty(); });
  const std::size_t most =
      std::max<std::ptrdiff_t>(1, kMostScores / (std::ssize(some) * problem.classes));
  folds.resize(std::min(folds.size(), most));
  return folds;
}

Trial trial_of(std::vector<float> scores, int classes, const FeatureTable& table,
               const Rows& rows) {
  Trial trial{classes, {}, std::move(scores)};
  for (const std::uint32_t row : rows) {
    trial.labels.push_back(table.rows[row].label);
    table.samples.append_marks(table.rows[row].sample, trial.marks);
  }
  return trial;
}

Trial try_head(const Head& head, const FeatureTable& table, const Rows& rows) {
  return trial_of(head.scores(table, rows), static_cast<int>(head.biases.size()), table, rows);
}

PenaltyChoice choose_penalty(HeadSolver& solver, const Rows& rows) {
  constexpr int kWeakest = 1 << 20;
  constexpr int kPatience = 2;
  const std::vector<Fold> folds = trial_folds(solver.table(), solver.problem(), rows);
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
      all.append(try_head(solver.head_at(points[fold]), solver.table(), folds[fold].held_out));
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

#pragma once

#include "features/folds.h"
#include "features/head_solver.h"
#include "features/trial.h"

namespace flatout::inline features {

// The penalty that did best in cross-validation, with the evidence.
struct PenaltyChoice {
  double variance = 0;
  Trial trial;  // empty if no class has two units
  Calibration calibration;
  HeadSolver::Point start;  // near the solution
};
// Tables with the same rows get the same folds, so their trials can be compared.
PenaltyChoice choose_penalty(HeadSolver& solver, const Rows& rows);

struct SolvedHead {
  Head head;        // calibrated
  double loss = 0;  // on `rows`
  double top1 = 0;
  int iterations = 0;
};
SolvedHead solve_head(HeadSolver& solver, const Rows& rows, const PenaltyChoice& choice);

// The folds in which heads are compared.
std::vector<Fold> trial_folds(const FeatureTable& table, const HeadProblem& problem,
                              const Rows& rows);

// From the [rows][classes] scores of those rows.
Trial trial_of(std::vector<float> scores, int classes, const FeatureTable& table, const Rows& rows);
Trial try_head(const Head& head, const FeatureTable& table, const Rows& rows);

}  // namespace flatout::inline features

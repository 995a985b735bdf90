#include "features/head_solver.h"

#include <lbfgs.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <memory>
#include <new>

#include "base/interrupted.h"

namespace flatout::inline features {

namespace {

// The penalty is weighed against the likelihood, which is a sum over an image's labels.
float terms_of_likelihood(const FeatureTable& table, int classes) {
  return table.samples.is_multi_label() ? static_cast<float>(classes) : 1;
}

}  // namespace

// What liblbfgs calls. No exception may pass through it, so one is kept until it returns.
class HeadSolver::Objective {
 public:
  Objective(HeadSolver& solver, const Rows& rows, double variance)
      : solver_(solver), rows_(rows), variance_(variance) {
    const std::int64_t width = solver.table_.width();
    const std::int64_t room = solver.problem_.memory_bytes / (width * sizeof(float));
    kept_rows_ = room >= std::ssize(rows) ? std::ssize(rows)
                                          : room / HeadLoss::kMostRows * HeadLoss::kMostRows;
    kept_.resize(kept_rows_ * width);
    read({0, kept_rows_}, kept_.data());
    for (const std::uint32_t row : rows) {
      labels_.push_back(solver.table_.rows[row].label);
      solver.table_.samples.append_marks(solver.table_.rows[row].sample, marks_);
    }
  }

  static double evaluate(void* self, const double* point, double* gradient, int size,
                         double /*step*/) {
    auto& objective = *static_cast<Objective*>(self);
    try {
      if (!objective.failure)
        return objective.at({point, point + size}, {gradient, gradient + size});
    } catch (...) {
      objective.failure = std::current_exception();
    }
    std::fill_n(gradient, size, 0.0);
    return 0;
  }

  double at(std::span<const double> point, std::span<double> gradient) {
    if (solver_.observer_.stop_requested()) throw Interrupted();
    ++evaluations;
    const std::int64_t width = solver_.table_.width();
    sums = {};
    std::ranges::fill(gradient, 0.0);
    solver_.loss_.set_parameters(point);
    for (std::int64_t first = 0; first < std::ssize(rows_); first += HeadLoss::kMostRows) {
      const Range block{first, std::min(first + HeadLoss::kMostRows, std::ssize(rows_))};
      if (first >= kept_rows_) {
        passing_.resize(block.size() * width);
        read(block, passing_.data());
      }
      const float* features = first < kept_rows_ ? &kept_[first * width] : passing_.data();
      solver_.loss_.add({features, features + block.size() * width},
                        std::span(labels_).subspan(first, block.size()),
                        marks_.empty() ? nullptr : &marks_[first * solver_.problem_.classes], sums,
                        gradient);
    }

    // The biases are all but free. Their penalty keeps that of a class without images finite.
    constexpr double kBiasVariance = 100;
    const std::size_t weights = point.size() - solver_.problem_.classes;
    const auto count = static_cast<double>(rows_.size());
    double total = sums.loss;
    for (std::size_t index = 0; index < point.size(); ++index) {
      const double pull =
          index < weights ? static_cast<double>(width) / variance_ : 1 / kBiasVariance;
      const double away = point[index] - solver_.origin_[index];
      total += pull * away * away / 2;
      gradient[index] = (gradient[index] + pull * away) / count;
    }
    return total / count;
  }

  HeadLoss::Sums sums;
  int evaluations = 0;
  std::exception_ptr failure;

 private:
  void read(Range places, float* features) const {
    for (std::int64_t place = places.begin; place < places.end; ++place) {
      solver_.table_.read(rows_[place], features);
      for (std::size_t index = 0; index < solver_.mean_.size(); ++index, ++features)
        *features = (*features - solver_.mean_[index]) * solver_.scales_[index];
    }
  }

  HeadSolver& solver_;
  const Rows& rows_;
  double variance_;
  std::vector<std::int32_t> labels_;
  std::vector<float> marks_;
  std::int64_t kept_rows_ = 0;
  std::vector<float> kept_;
  std::vector<float> passing_;
};

HeadSolver::HeadSolver(const FeatureTable& table, HeadProblem problem, Context context)
    : table_(table),
      problem_(std::move(problem)),
      observer_(context.observer),
      loss_(problem_.task, table.width(), problem_.classes,
            {0, problem_.class_weights, terms_of_likelihood(table, problem_.classes)},
            context.pool) {
  measure_features();
  origin_ =
      problem_.prior ? point_of(*problem_.prior) : Point((table.width() + 1) * problem_.classes);
}

void HeadSolver::measure_features() {
  constexpr std::size_t kEnoughRows = 4096;
  const auto count = static_cast<std::uint32_t>(std::min(table_.rows.size(), kEnoughRows));
  std::vector<float> features(table_.width());
  std::vector<double> means(features.size());
  std::vector<double> squares(features.size());
  for (std::uint32_t row = 0; row < count; ++row) {
    table_.read(row, features.data());
    for (std::size_t index = 0; index < features.size(); ++index) {
      const double value = features[index];
      means[index] += value / count;
      squares[index] += value * value / count;
    }
  }
  mean_.assign(means.begin(), means.end());
  const double mean_square = std::reduce(squares.begin(), squares.end());
  const double variance =
      mean_square - std::inner_product(means.begin(), means.end(), means.begin(), 0.0);
  // Where all images are alike, what is left is rounding, which must not be magnified.
  const double usual =
      std::max({variance, 1e-6 * mean_square, 1e-20}) / static_cast<double>(features.size());
  for (std::size_t index = 0; index < features.size(); ++index) {
    const double own = std::max(squares[index] - means[index] * means[index], 1e-4 * usual);
    scales_.push_back(
        static_cast<float>(1 / std::sqrt(problem_.scales_each_feature ? own : usual)));
  }
}

HeadSolver::Point HeadSolver::point_of(const Head& head) const {
  Point point;
  for (const float weight : head.weights)
    point.push_back(weight / scales_[point.size() % scales_.size()]);
  for (std::size_t label = 0; label < head.biases.size(); ++label) {
    point.push_back(std::inner_product(mean_.begin(), mean_.end(),
                                       &head.weights[label * mean_.size()],
                                       double{head.biases[label]}));
  }
  return point;
}

Head HeadSolver::head_at(const Point& point, double sharpness) const {
  Head head;
  const std::size_t weights = point.size() - problem_.classes;
  for (std::size_t index = 0; index < weights; ++index)
    head.weights.push_back(
        static_cast<float>(point[index] * sharpness * scales_[index % scales_.size()]));
  for (std::size_t label = 0; weights + label < point.size(); ++label) {
    const double at_mean =
        std::inner_product(mean_.begin(), mean_.end(), &head.weights[label * mean_.size()], 0.0);
    head.biases.push_back(static_cast<float>(point[weights + label] * sharpness - at_mean));
  }
  return head;
}

HeadSolver::Solution HeadSolver::solve(const Rows& rows, double variance, Point start,
                                       Exactness exactness) {
  const auto size = static_cast<int>(start.size());
  // The library may want its own alignment.
  const std::unique_ptr<double[], decltype(&lbfgs_free)> point(lbfgs_malloc(size), lbfgs_free);
  if (!point) throw std::bad_alloc();
  std::ranges::copy(start, point.get());
  lbfgs_parameter_t settings;
  lbfgs_parameter_init(&settings);
  settings.epsilon = 1e-6;
  settings.past = 4;
  settings.delta = exactness == Exactness::full ? 1e-6 : 2e-3;
  settings.max_iterations = exactness == Exactness::full ? 2000 : 200;
  settings.linesearch = LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
  settings.max_linesearch = 20;

  Objective objective(*this, rows, variance);
  // A line search fails once only rounding is left to gain, and then leaves the best point.
  if (lbfgs(size, point.get(), nullptr, Objective::evaluate, nullptr, &objective, &settings) ==
      LBFGSERR_OUTOFMEMORY)
    throw std::bad_alloc();
  if (objective.failure) std::rethrow_exception(objective.failure);
  std::copy_n(point.get(), size, start.begin());
  objective.at(start, {point.get(), start.size()});
  const auto count = static_cast<double>(rows.size());
  return {std::move(start),
          objective.sums.loss / count / terms_of_likelihood(table_, problem_.classes),
          objective.sums.correct / count, objective.evaluations};
}

}  // namespace flatout::inline features

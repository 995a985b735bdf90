#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/program.h"
#include "tasks/task.h"

namespace flatout::inline features {

// A task's loss for a linear head, with its gradient. It is always computed on the CPU, as a line
// search needs all of fp32's digits.
class HeadLoss {
 public:
  static constexpr int kMostRows = 512;

  HeadLoss(const Task& task, std::int64_t width, std::int64_t classes, const LossTerms& terms,
           ThreadPool& pool);

  // The weights, and then the biases.
  void set_parameters(std::span<const double> parameters);

  struct Sums {
    double loss = 0;
    double correct = 0;
  };
  // For up to kMostRows rows; `marks` are a Batch's. Adds their sums to `sums`, and that of their
  // gradients to `gradient`.
  void add(std::span<const float> features, std::span<const std::int32_t> labels,
           const float* marks, Sums& sums, std::span<double> gradient);

 private:
  const Task& task_;
  std::unique_ptr<Backend> backend_;
  ValueId features_ = kNoValue;
  std::vector<ValueId> parameters_;
  std::vector<ValueId> targets_;
  LossValues results_{};
  std::vector<ValueId> gradients_;
  std::optional<Program> program_;
  std::optional<State> state_;
  std::vector<float> buffer_;
  std::vector<float> no_shares_ = std::vector<float>(kMostRows);
};

}  // namespace flatout::inline features

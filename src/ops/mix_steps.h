#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

// Each step of y is a fixed mixture of the steps of x, within each sample: [N, T, 1, C] to
// [N, R, 1, C]. That reverses a sequence, or takes differences along it.
struct MixSteps final : Op {
  std::int64_t steps;         // T
  std::vector<float> matrix;  // [R][T]

  MixSteps(std::int64_t columns, std::vector<float> weights)
      : steps(columns), matrix(std::move(weights)) {}
  static MixSteps reversing(std::int64_t steps);

  std::int64_t rows() const { return std::ssize(matrix) / steps; }

  std::string_view name() const override { return "mix_steps"; }
  bool needs_fp32() const override { return true; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

}  // namespace flatout::inline ops

#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

// y = x * factor + residual + spread / pixels. The factor has a number for each channel, as in a
// layer scale, or for each sample and channel, as in squeeze-and-excite. So has the spread, which
// is the gradient for a global average pool of the same map.
struct Scale final : Op {
  enum Input { kX, kFactor, kResidual, kSpread };  // the last two are optional

  static bool is_per_sample(const Operands& inputs) { return inputs[kFactor].shape.size() > 1; }
  std::string_view name() const override { return "scale"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool works_by_position(const Operands& inputs) const override {
    return !is_per_sample(inputs) && !inputs.has(kSpread);
  }
  void differentiate(Derivation& derivation) const override;
};

// For each sample and channel, the sum over the pixels of a * b. The result has `rank` dimensions.
struct ProductSums final : Op {
  std::size_t rank;

  explicit ProductSums(std::size_t dimensions) : rank(dimensions) {}
  std::string_view name() const override { return "product_sums"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

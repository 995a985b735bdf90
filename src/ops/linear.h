#pragma once

#include "graph/op.h"
#include "ops/clamp.h"

namespace flatout::inline ops {

// y[N, O] = x . weight + bias, then the clamp. Each of the weight's O rows has the shape of
// one sample of x, so a feature map needs no flattening.
struct Linear final : Op {
  enum Input { kX, kWeight, kBias };  // the bias is optional

  Clamp clamp = Clamp::none;
  bool has_lasting_weight = false;  // it serves many steps, so packing it can pay

  std::string_view name() const override { return "linear"; }
  std::string attributes() const override { return with_clamp("", clamp); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

struct LinearDataGrad final : Op {
  enum Input { kDy, kWeight };

  std::string_view name() const override { return "linear_data_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

struct LinearWeightGrad final : Op {
  enum Input { kX, kDy };

  bool every_row = false;  // for the gathered rows of several ranks, whose unfilled ones are 0

  std::string_view name() const override { return "linear_weight_grad"; }
  bool works_row_by_row() const override { return false; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

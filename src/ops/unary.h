#pragma once

#include "graph/op.h"
#include "ops/unary_functions.h"

namespace flatout::inline ops {

// y = function(x), for each element. Given NormTerms, x first goes through that batch norm.
struct Unary final : Op {
  enum Input { kX, kTerms };
  UnaryFunction function;

  explicit Unary(UnaryFunction chosen) : function(chosen) {}
  std::string_view name() const override { return "unary"; }
  std::string attributes() const override { return std::string(unary_name(function)); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool works_by_position(const Operands& /*inputs*/) const override { return true; }
  void differentiate(Derivation& derivation) const override;
};

// dx = dy times the function's derivative at x.
struct UnaryGrad final : Op {
  enum Input { kX, kDy };
  UnaryFunction function;

  explicit UnaryGrad(UnaryFunction chosen) : function(chosen) {}
  std::string_view name() const override { return "unary_grad"; }
  std::string attributes() const override { return std::string(unary_name(function)); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

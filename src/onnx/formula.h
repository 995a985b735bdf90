#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/unary_functions.h"

// The functions of ops/unary_functions.h as exports spell them, in one node or several.
namespace flatout::inline onnx {

// An ONNX op on other formulas or, without an op, x itself or a constant.
struct Formula {
  std::string op;
  std::vector<Formula> operands;
  std::optional<float> alpha;  // the op's attribute of that name
  std::optional<float> constant;

  Formula() = default;
  Formula(float number) : constant(number) {}
  Formula(std::string name, std::vector<Formula> inputs, std::optional<float> attribute = {})
      : op(std::move(name)), operands(std::move(inputs)), alpha(attribute) {}

  bool is_x() const { return op.empty() && !constant; }
};

Formula formula_of(UnaryFunction function);

}  // namespace flatout::inline onnx

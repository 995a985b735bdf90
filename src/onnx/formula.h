#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/unary_functions.h"

// The functions of ops/unary_functions.h as ONNX spells them, in one node or several.
namespace flatout::inline onnx {

// An ONNX op on other formulas or, without an op, x itself or a constant.
struct Formula {
  std::string op;
  std::vector<Formula> operands;
  std::optional<float> constant;

  Formula() = default;
  Formula(float number) : constant(number) {}
  Formula(std::string name, std::vector<Formula> inputs)
      : op(std::move(name)), operands(std::move(inputs)) {}

  bool is_x() const { return op.empty() && !constant; }
  // The operands of Add and Mul may come in either order.
  bool operator==(const Formula& other) const;
};

Formula formula_of(UnaryFunction function);
// The function that it is all of, if any.
std::optional<UnaryFunction> function_of(const Formula& formula);
bool is_part_of_a_function(const Formula& formula);

}  // namespace flatout::inline onnx

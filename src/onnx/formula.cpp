#include "onnx/formula.h"

#include <algorithm>

namespace flatout::inline onnx {
namespace {

// What the table's formulas may use.
[[maybe_unused]] Formula operator+(const Formula& a, const Formula& b) { return {"Add", {a, b}}; }
[[maybe_unused]] Formula operator-(const Formula& a, const Formula& b) { return {"Sub", {a, b}}; }
[[maybe_unused]] Formula operator*(const Formula& a, const Formula& b) { return {"Mul", {a, b}}; }
[[maybe_unused]] Formula operator/(const Formula& a, const Formula& b) { return {"Div", {a, b}}; }
Formula sigmoid(const Formula& x) { return {"Sigmoid", std::vector(1, x)}; }
Formula hard_sigmoid(const Formula& x) { return {"HardSigmoid", std::vector(1, x)}; }
Formula normal_cdf(const Formula& x) { return (Formula("Erf", {x / 1.41421356F}) + 1) * 0.5F; }

bool contains(const Formula& whole, const Formula& part) {
  return whole == part || std::ranges::any_of(whole.operands, [&](const Formula& operand) {
           return contains(operand, part);
         });
}

}  // namespace

bool Formula::operator==(const Formula& other) const {
  if (op != other.op || constant != other.constant) return false;
  return op == "Add" || op == "Mul"
             ? std::is_permutation(operands.begin(), operands.end(), other.operands.begin(),
                                   other.operands.end())
             : operands == other.operands;
}

Formula formula_of(UnaryFunction function) {
  Formula x;
  FLATOUT_RETURN_UNARY_VALUE(function);
}

std::optional<UnaryFunction> function_of(const Formula& formula) {
  const auto* found = std::ranges::find(kUnaryFunctions, formula, formula_of);
  return found != kUnaryFunctions.end() ? std::optional(*found) : std::nullopt;
}

bool is_part_of_a_function(const Formula& formula) {
  return std::ranges::any_of(kUnaryFunctions, [&](UnaryFunction function) {
    return contains(formula_of(function), formula);
  });
}

}  // namespace flatout::inline onnx

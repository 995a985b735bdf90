#include "onnx/formula.h"

#include <numbers>

namespace flatout::inline onnx {
namespace {

// What the table's formulas may use.
Formula operator+(const Formula& a, const Formula& b) { return {"Add", {a, b}}; }
[[maybe_unused]] Formula operator-(const Formula& a, const Formula& b) { return {"Sub", {a, b}}; }
Formula operator/(const Formula& a, const Formula& b) { return {"Div", {a, b}}; }

// A constant factor goes last, which is where runtimes look for it when they fuse GELU.
Formula operator*(const Formula& a, const Formula& b) {
  if (b.op == "Mul" && b.operands[1].constant) return a * b.operands[0] * b.operands[1];
  return {"Mul", {a, b}};
}

Formula sigmoid(const Formula& x) { return {"Sigmoid", std::vector(1, x)}; }
Formula hard_sigmoid(const Formula& x) { return {"HardSigmoid", std::vector(1, x), 1.0F / 6}; }
Formula normal_cdf(const Formula& x) {
  return (Formula("Erf", std::vector(1, x / std::numbers::sqrt2_v<float>)) + 1) * 0.5F;
}

}  // namespace

Formula formula_of(UnaryFunction function) {
  Formula x;
  FLATOUT_RETURN_UNARY_VALUE(function);
}

}  // namespace flatout::inline onnx

#include "ops/shift.h"

#include "base/error.h"
#include "graph/derivation.h"

namespace flatout::inline ops {

std::string Shift::attributes() const {
  return fmt::format("by {},{}", displacement.down, displacement.across);
}

std::vector<TensorType> Shift::infer(const Operands& inputs) const {
  const TensorType& x = inputs.of_rank(kX, 4, "input");
  inputs.expect_if_present(kTable, {x.dtype, {height * width, x.channels()}}, "table");
  return {{x.dtype, {x.shape[0], height, width, x.channels()}}};
}

void Shift::differentiate(Derivation& derivation) const {
  const ValueId dy = derivation.output_gradient();
  const Shape x = derivation.input_shape(kX);
  const auto& [x_width, y_width, down, across] = displacement;
  derivation.give(kTable, SampleSum(), {dy});
  derivation.give(kX, Shift({y_width, x_width, -down, -across}, x[1], x[2]), {dy});
}

std::vector<TensorType> SampleSum::infer(const Operands& inputs) const {
  return {{inputs[0].dtype, {inputs[0].sample_pixels(), inputs[0].channels()}}};
}

}  // namespace flatout::inline ops

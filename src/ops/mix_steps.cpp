#include "ops/mix_steps.h"

#include "graph/derivation.h"

namespace flatout::inline ops {

MixSteps MixSteps::reversing(std::int64_t steps) {
  std::vector<float> matrix(steps * steps);
  for (std::int64_t row = 0; row < steps; ++row) matrix[row * steps + steps - 1 - row] = 1;
  return {steps, std::move(matrix)};
}

std::vector<TensorType> MixSteps::infer(const Operands& inputs) const {
  const TensorType& x = inputs.of_rank(0, 4, "input");
  inputs.expect(0, {DType::f32, {x.shape[0], steps, 1, x.channels()}}, "input");
  return {{DType::f32, {x.shape[0], rows(), 1, x.channels()}}};
}

void MixSteps::differentiate(Derivation& derivation) const {
  std::vector<float> transposed(matrix.size());
  for (std::int64_t at = 0; at < std::ssize(matrix); ++at)
    transposed[at % steps * rows() + at / steps] = matrix[at];
  derivation.give(0, MixSteps(rows(), std::move(transposed)), {derivation.output_gradient()});
}

}  // namespace flatout::inline ops

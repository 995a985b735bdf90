#include "ops/unary.h"

#include "graph/derivation.h"

namespace flatout::inline ops {

void Unary::differentiate(Derivation& derivation) const {
  derivation.give(0, UnaryGrad(function), {derivation.input(0), derivation.output_gradient()});
}

std::vector<TensorType> UnaryGrad::infer(const Operands& inputs) const {
  inputs.expect(kDy, inputs[kX], "gradient");
  return {inputs[kX]};
}

}  // namespace flatout::inline ops

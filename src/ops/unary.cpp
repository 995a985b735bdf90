#include "ops/unary.h"

#include "graph/derivation.h"
#include "ops/batch_norm.h"

namespace flatout::inline ops {

std::vector<TensorType> Unary::infer(const Operands& inputs) const {
  inputs.expect_if_present(kTerms, NormTerms::type_for(inputs[kX]), "terms");
  return {inputs[kX]};
}

void Unary::differentiate(Derivation& derivation) const {
  derivation.give(0, UnaryGrad(function), {derivation.input(0), derivation.output_gradient()});
}

std::vector<TensorType> UnaryGrad::infer(const Operands& inputs) const {
  inputs.expect(kDy, inputs[kX], "gradient");
  return {inputs[kX]};
}

}  // namespace flatout::inline ops

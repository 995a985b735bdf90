#include "ops/local_response_norm.h"

#include "base/error.h"
#include "graph/derivation.h"

namespace flatout::inline ops {

std::string LocalResponseNorm::attributes() const {
  return fmt::format("size {} alpha {} beta {} k {}", response.size, response.alpha, response.beta,
                     response.k);
}

std::vector<TensorType> LocalResponseNorm::infer(const Operands& inputs) const {
  if (response.size < 1) reject("the size is {}, but must be at least 1", response.size);
  // Otherwise the base of the power could be zero or negative.
  if (!(response.k > 0)) reject("k is {}, but must be above 0", response.k);
  if (!(response.alpha >= 0)) reject("alpha is {}, but must be at least 0", response.alpha);
  return {inputs[0]};
}

void LocalResponseNorm::differentiate(Derivation& derivation) const {
  derivation.give(0, LocalResponseNormGrad(response),
                  {derivation.input(0), derivation.output_gradient()});
}

std::vector<TensorType> LocalResponseNormGrad::infer(const Operands& inputs) const {
  inputs.expect(kDy, inputs[kX], "gradient");
  return {inputs[kX]};
}

}  // namespace flatout::inline ops

#include "ops/dropout.h"

#include "base/error.h"
#include "graph/derivation.h"

namespace flatout::inline ops {

std::string Dropout::attributes() const {
  return fmt::format("rate {} stream {}{}", rate, stream, whole_samples ? " by sample" : "");
}

std::vector<TensorType> Dropout::infer(const Operands& inputs) const {
  if (!(rate >= 0 && rate <= 1)) reject("the rate is {}, but must be from 0 to 1", rate);
  return {inputs[0]};
}

void Dropout::differentiate(Derivation& derivation) const {
  derivation.give(0, *this, {derivation.output_gradient()});
}

}  // namespace flatout::inline ops

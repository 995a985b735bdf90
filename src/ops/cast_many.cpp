#include "ops/cast_many.h"

#include "ops/elementwise.h"

namespace flatout::inline ops {

std::vector<TensorType> CastMany::infer(const Operands& inputs) const {
  std::vector<TensorType> results;
  for (int position = 0; position < inputs.size(); ++position) {
    inputs.expect(position, {inputs[0].dtype, inputs[position].shape}, "input");
    results.push_back(Cast(dtype).infer(Operands({inputs[position]}))[0]);
  }
  return results;
}

}  // namespace flatout::inline ops

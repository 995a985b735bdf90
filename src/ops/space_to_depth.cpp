#include "ops/space_to_depth.h"

#include "base/error.h"
#include "graph/derivation.h"

namespace flatout::inline ops {

Shape Blocking::of(const Shape& source) const {
  if (source[3] * side * side > channels || channels % 8 != 0) {
    reject("blocks of {0}x{0} pixels of {1} do not fit {2} channels in whole vectors", side,
           to_string(source), channels);
  }
  return {source[0], rows, columns, channels};
}

std::vector<TensorType> NormalizeToBlocks::infer(const Operands& inputs) const {
  return {{normalize.dtype, blocking.of(normalize.infer(inputs)[0].shape)}};
}

std::vector<TensorType> FiltersToBlocks::infer(const Operands& inputs) const {
  return {{inputs[0].dtype, blocking.of(inputs.of_rank(0, 4, "weight").shape)}};
}

void FiltersToBlocks::differentiate(Derivation& derivation) const {
  derivation.give(0, FiltersFromBlocks(blocking, derivation.input_shape(0)),
                  {derivation.output_gradient()});
}

std::vector<TensorType> FiltersFromBlocks::infer(const Operands& inputs) const {
  inputs.expect(0, {inputs[0].dtype, blocking.of(filters)}, "gradient");
  if (filters[1] + blocking.margin > std::int64_t{blocking.rows} * blocking.side ||
      filters[2] + blocking.margin > std::int64_t{blocking.columns} * blocking.side) {
    reject("the blocks do not cover filters of {}", to_string(filters));
  }
  return {{inputs[0].dtype, filters}};
}

}  // namespace flatout::inline ops

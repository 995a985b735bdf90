#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

// Cast on any number of tensors of one dtype, in one launch.
struct CastMany final : Op {
  DType dtype;

  explicit CastMany(DType to) : dtype(to) {}
  std::string_view name() const override { return "cast_many"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

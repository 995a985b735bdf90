#pragma once

#include <cstdint>

#include "graph/op.h"

namespace flatout::inline ops {

// Zeroes each element with probability `rate`, and scales the rest to keep the mean. The mask is
// never stored (see DropoutMask), so the op is its own gradient.
struct Dropout final : Op {
  float rate;
  std::uint64_t stream;        // tells a graph's dropouts apart
  bool whole_samples = false;  // drop path: one draw decides all of a sample

  Dropout(float share, std::uint64_t number) : rate(share), stream(number) {}
  std::string_view name() const override { return "dropout"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool works_by_position(const Operands& /*inputs*/) const override { return whole_samples; }
  void differentiate(Derivation& derivation) const override;
};

}  // namespace flatout::inline ops

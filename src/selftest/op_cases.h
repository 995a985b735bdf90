#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace flatout::selftest {

using Bytes = std::vector<std::byte>;

// How a test fills one input: uniformly from `low` to `high`.
struct CaseInput {
  std::optional<TensorType> type;  // unset: the input is absent
  double low = -1;
  double high = 1;
  bool batched = false;  // rows past the filled ones hold NaN
};

struct OpCase {
  std::string name;
  std::shared_ptr<const Op> op;
  std::vector<CaseInput> inputs;
  std::vector<int> differentiable;  // the inputs whose gradients are checked
  bool always_fp32 = false;
  bool optional = false;  // a fused form that a back end may decline
  bool for_gpus = false;  // the CPU has no use for its op, or learns nothing from its size

  std::int64_t first_row = 3;  // of StepValues

  Signature signature() const;
  std::type_index op_type() const {
    const Op& tested = *op;
    return typeid(tested);
  }
  int batch() const;
  Bytes values(int position, int samples) const;
  // The same case with its activations and weights in a 16-bit type, if the op ever sees those.
  std::optional<OpCase> narrowed(DType dtype) const;
};

// The one list that every back end must pass.
const std::vector<OpCase>& op_cases();

}  // namespace flatout::selftest

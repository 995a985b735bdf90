#pragma once

#include "graph/op.h"
#include "ops/clamp.h"

// Batch norm with a clamp, and its gradients, for a device on which they are passes over
// memory of their own. The clamp's gate is kept as one bit for each element, lowest first, and
// the two norms that meet in a residual sum share their passes. They have no gradient rules.

namespace flatout::inline ops {

constexpr int kGatesInByte = 8;

// BatchNorm, which also writes the gates. Given the last four inputs, the residual first goes
// through that other batch norm.
struct GatedNorm final : Op {
  enum Input {
    kX,
    kMean,
    kVariance,
    kScale,
    kShift,
    kResidual,
    kOtherMean,
    kOtherVariance,
    kOtherScale,
    kOtherShift
  };  // five are required
  enum Output { kY, kGates };

  float epsilon;
  Clamp clamp;

  GatedNorm(float floor, Clamp ending) : epsilon(floor), clamp(ending) {}
  std::string_view name() const override { return "gated_norm"; }
  std::string attributes() const override { return with_clamp("", clamp); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// BatchNormParameterGrad on dy + more_dy, where the gates are open. Given the last three inputs, it
// does the same for that other batch norm.
struct GatedNormSums final : Op {
  enum Input {
    kX,
    kMean,
    kVariance,
    kDy,
    kGates,
    kMoreDy,
    kOtherX,
    kOtherMean,
    kOtherVariance
  };  // five are required
  enum Output { kDScale, kDShift, kGatedDy, kOtherDScale, kOtherDShift };

  float epsilon;
  bool keeps_dy = true;  // whether there are more than two outputs
  bool halved = false;   // more_dy has only the even rows and columns, and the others are 0

  explicit GatedNormSums(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "gated_norm_sums"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// BatchNormDataGrad, whose inputs come first. Either it applies the gates to dy as it reads, or it
// also serves another batch norm that has the same dy.
struct GatedNormDataGrad final : Op {
  enum Input {
    kX,
    kMean,
    kVariance,
    kScale,
    kDy,
    kDScale,
    kDShift,
    kGates,
    kOtherX,
    kOtherMean,
    kOtherVariance,
    kOtherScale,
    kOtherDScale,
    kOtherDShift
  };
  enum Output { kDx, kOtherDx };

  float epsilon;

  explicit GatedNormDataGrad(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "gated_norm_data_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

// y = x * (k + alpha / size * the sum of x^2 over `size` neighbouring channels) ^ -beta
struct LocalResponse {
  int size;
  float alpha;
  float beta;
  float k;

  // How far the neighbours reach. An even size leans towards lower channels.
  int below() const { return size / 2; }
  int above() const { return (size - 1) / 2; }
};

// As torch.nn.LocalResponseNorm.
struct LocalResponseNorm final : Op {
  LocalResponse response;

  LocalResponseNorm(int size, float alpha, float beta, float k) : response{size, alpha, beta, k} {}
  std::string_view name() const override { return "local_response_norm"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

struct LocalResponseNormGrad final : Op {
  enum Input { kX, kDy };

  LocalResponse response;

  explicit LocalResponseNormGrad(LocalResponse forward) : response(forward) {}
  std::string_view name() const override { return "local_response_norm_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

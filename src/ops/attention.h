#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

// Self-attention among the pixels or tokens of each sample: softmax(q k^T / sqrt(depth)) v, for
// each head. The input's channels are all the queries, then the keys, then the values, and each
// third is cut into heads.
struct Attention final : Op {
  int heads;

  explicit Attention(int head_count) : heads(head_count) {}
  std::string_view name() const override { return "attention"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// It computes the scores again, so the forward pass keeps none of them.
struct AttentionGrad final : Op {
  enum Input { kQkv, kDy };
  int heads;

  explicit AttentionGrad(int head_count) : heads(head_count) {}
  std::string_view name() const override { return "attention_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

// The sizes that kernels work with.
struct AttentionShape {
  enum Part { kQueries, kKeys, kValues, kParts };
  std::int64_t tokens;
  std::int64_t heads;
  std::int64_t depth;  // channels of a head

  AttentionShape(const TensorType& qkv, int head_count)
      : tokens(qkv.sample_pixels()), heads(head_count), depth(qkv.channels() / kParts / heads) {}
  std::int64_t width() const { return heads * depth; }
  // From one token to the next in the input.
  std::int64_t stride() const { return kParts * width(); }
  // Where a head's first token lies in the input, and in the result.
  std::int64_t start_of(Part part, std::int64_t sample, std::int64_t head) const {
    return sample * tokens * stride() + part * width() + head * depth;
  }
  std::int64_t result_start(std::int64_t sample, std::int64_t head) const {
    return sample * tokens * width() + head * depth;
  }
  double score_factor() const;
};

}  // namespace flatout::inline ops

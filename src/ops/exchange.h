#pragma once

#include "comm/group.h"
#include "graph/op.h"

// The ops by which ranks exchange tensors, and those that get tensors ready for it.

namespace flatout::inline ops {

// A back end has no kernel for these: they go to a Communicator. Each only starts its transfer, and
// its output may be read after the next Await.
struct Collective : Op {
  bool works_row_by_row() const override { return false; }
  // What one rank sends, given that a sum goes by a reduce-scatter and an all-gather.
  virtual double bytes_sent(const Operands& inputs, const Group::Place& place) const = 0;
};

// The sum over the ranks.
struct AllReduce final : Collective {
  std::string_view name() const override { return "all_reduce"; }
  std::vector<TensorType> infer(const Operands& inputs) const override { return {inputs[0]}; }
  double bytes_sent(const Operands& inputs, const Group::Place& place) const override;
};

// The ranks' tensors, one after the other along the first dimension.
struct AllGather final : Collective {
  int ranks;

  explicit AllGather(int size) : ranks(size) {}
  std::string_view name() const override { return "all_gather"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double bytes_sent(const Operands& inputs, const Group::Place& place) const override;
};

// This rank's part of the sum, flat. The input must also be an input of the Await.
struct ReduceParts final : Collective {
  Parts parts;
  int rank;

  ReduceParts(Parts division, int own) : parts(std::move(division)), rank(own) {}
  std::string_view name() const override { return "reduce_parts"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double bytes_sent(const Operands& inputs, const Group::Place& place) const override;
};

// Overwrites each part of a state tensor with that of its rank.
struct ShareParts final : Collective {
  Parts parts;

  explicit ShareParts(Parts division) : parts(std::move(division)) {}
  std::string_view name() const override { return "share_parts"; }
  std::vector<TensorType> infer(const Operands& /*inputs*/) const override { return {}; }
  bool writes(int /*position*/) const override { return true; }
  double bytes_sent(const Operands& inputs, const Group::Place& place) const override;
};

// Ends all transfers so far. Its inputs are kept alive until then.
struct Await final : Collective {
  std::string_view name() const override { return "await"; }
  std::vector<TensorType> infer(const Operands& /*inputs*/) const override { return {}; }
  double bytes_sent(const Operands& /*inputs*/, const Group::Place& /*place*/) const override {
    return 0;
  }
};

// All its fp32 inputs as one flat tensor; if `weighted`, times StepValues::rank_share.
struct Bundle final : Op {
  bool weighted;

  explicit Bundle(bool by_share = false) : weighted(by_share) {}
  std::string_view name() const override { return "bundle"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// The reverse, with the same option.
struct Unbundle final : Op {
  std::vector<TensorType> types;
  bool weighted;

  explicit Unbundle(std::vector<TensorType> parts, bool by_share = false)
      : types(std::move(parts)), weighted(by_share) {}
  std::string_view name() const override { return "unbundle"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// A batch with zeros in its unfilled rows.
struct PadRows final : Op {
  std::string_view name() const override { return "pad_rows"; }
  std::vector<TensorType> infer(const Operands& inputs) const override { return {inputs[0]}; }
};

// The Moments of a whole batch, from each rank's mean and variance and its share of the batch.
struct MergeMoments final : Op {
  enum Input { kMoments, kShares };  // [ranks x 2 x channels] and [ranks]

  std::string_view name() const override { return "merge_moments"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

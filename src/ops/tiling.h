#pragma once

#include "graph/op.h"

// The runtime repeats the nodes from a TakeRows to a PutRows for each tile of a batch. They see
// that tile as their batch, and StepValues::first_row says where it lies.

namespace flatout::inline ops {

// The same tensor with another number of rows.
struct RowMove : Op {
  std::int64_t rows;

  explicit RowMove(std::int64_t count) : rows(count) {}
  std::vector<TensorType> infer(const Operands& inputs) const override {
    TensorType type = inputs[0];
    type.shape[0] = rows;
    return {type};
  }
};

struct TakeRows final : RowMove {
  bool in_lanes;  // each thread takes whole tiles, where there are enough of them

  explicit TakeRows(std::int64_t count, bool lanes = false) : RowMove(count), in_lanes(lanes) {}
  std::string_view name() const override { return "take_rows"; }
};

struct PutRows final : RowMove {
  using RowMove::RowMove;
  std::string_view name() const override { return "put_rows"; }
};

}  // namespace flatout::inline ops

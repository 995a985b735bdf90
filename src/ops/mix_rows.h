#pragma once

#include <memory>
#include <vector>

#include "graph/op.h"

namespace flatout::inline ops {

// A sparse matrix. The terms of row r are those from starts[r] to starts[r + 1].
struct RowMixture {
  struct Term {
    std::int32_t source;
    float weight;
  };
  std::int64_t sources = 0;
  std::vector<std::int32_t> starts{0};
  std::vector<Term> terms;

  std::int64_t rows() const { return std::ssize(starts) - 1; }
  void end_row() { starts.push_back(static_cast<std::int32_t>(terms.size())); }
  RowMixture transposed() const;
  // y[rows][channels] = this . x[sources][channels]
  void apply(const float* x, std::int64_t channels, float* y) const;
};

struct Grid {
  std::int64_t height = 0;
  std::int64_t width = 0;

  bool operator==(const Grid&) const = default;
};

// Resamples a position table, whose first row is the class token's and stays. The others are a
// grid, which is resized as by PyTorch's bicubic `interpolate`.
RowMixture resampled_positions(Grid from, Grid to, bool antialias);

// Each row of y is a fixed mixture of the table's rows. The second input, if there is one, is a
// single row that is added to the first. These are weights, and no part of a batch.
struct MixRows final : Op {
  enum Input { kTable, kFirst };
  std::shared_ptr<const RowMixture> mixture;

  explicit MixRows(RowMixture matrix) : mixture(std::make_shared<RowMixture>(std::move(matrix))) {}
  std::string_view name() const override { return "mix_rows"; }
  bool needs_fp32() const override { return true; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

}  // namespace flatout::inline ops

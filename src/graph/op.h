#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor_type.h"

namespace flatout::inline graph {

class Derivation;

// The types of a node's inputs. Each op names its positions; optional ones may be absent.
// The checks throw InputError, saying what was found and what was wanted.
class Operands {
 public:
  explicit Operands(std::vector<std::optional<TensorType>> types) : types_(std::move(types)) {}

  int size() const { return static_cast<int>(types_.size()); }
  bool has(int position) const { return position < size() && types_[position].has_value(); }
  const TensorType& operator[](int position) const;

  const TensorType& of_rank(int position, std::size_t rank, std::string_view role) const;
  void expect(int position, const TensorType& wanted, std::string_view role) const;
  void expect_if_present(int position, const TensorType& wanted, std::string_view role) const;

 private:
  std::vector<std::optional<TensorType>> types_;
};

// What a node computes: attributes, shape rule, gradient rule and cost, but no kernel.
//
// A batch may be partly filled (StepValues::samples). Rows past that count hold anything, NaN
// included: no op lets them reach a sum, and what it leaves in those rows, of its inputs too, is
// unspecified.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;
  virtual std::string attributes() const { return ""; }
  virtual std::vector<TensorType> infer(const Operands& inputs) const = 0;
  // Multiplications and additions in a full batch; 0 for ops that memory traffic bounds.
  virtual double flops(const Operands& /*inputs*/) const { return 0; }
  // Whether the op changes this input, which must then be state.
  virtual bool writes(int /*position*/) const { return false; }
  // Facts that the passes ask for, so that they need not know the op's type.
  // Whether a row of its output comes from the same row of a batch, and so is part of a batch too.
  virtual bool works_row_by_row() const { return true; }
  // Whether a pixel or token of its output comes from the same one of its inputs alone.
  virtual bool works_by_position(const Operands& /*inputs*/) const { return false; }
  // Whether its attributes hold the batch size, so that it cannot run on a part of the batch.
  virtual bool fixes_batch_size() const { return false; }
  // Whether mixed precision must give it fp32 inputs.
  virtual bool needs_fp32() const { return false; }
  // Whether it ends the forward pass.
  virtual bool is_loss() const { return false; }

  // Adds the nodes that carry the gradient from the first output to the inputs.
  virtual void differentiate(Derivation& derivation) const;
};

// All that a back end needs to know of a node.
struct Signature {
  const Op& op;
  Operands inputs;
  std::vector<TensorType> outputs;
};

}  // namespace flatout::inline graph

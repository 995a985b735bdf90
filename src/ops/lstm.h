#pragma once

#include "graph/graph.h"

namespace flatout::inline ops {

// What the steps of a feature map [N, H, W, C] are: H x W of C features, or H of W x C features.
enum class LstmOver { positions, rows };

// For U units and F features: [4U, 1, 1, F], [4U, U], [4U] and [4U].
struct LstmWeights {
  ValueId input;
  ValueId hidden;
  ValueId input_bias;
  ValueId hidden_bias;
};

// Adds one layer of torch.nn.LSTM, which starts from a zero state. An x of [N, C] is one step.
// Returns the last hidden state [N, U], or with `whole_sequence` all T of them as [N, T, 1, U].
ValueId add_lstm(Graph& graph, const std::string& name, ValueId x, const LstmWeights& weights,
                 LstmOver over, bool whole_sequence);

// The gates in the order they lie, each as long as there are units.
enum LstmGate { kInputGate, kForgetGate, kCandidate, kOutputGate, kLstmGates };

// The part of an LSTM that must go step by step. Each pixel of its input is a step, and holds that
// step's features already multiplied by the input weights. The other outputs are for the gradient
// and hold, for each step, the activated gates, the new cell and the hidden state it began with.
struct Lstm final : Op {
  enum Input { kProjected, kWeight, kBias };
  enum Output { kY, kGates, kCells, kPrevious };

  bool whole_sequence;

  explicit Lstm(bool every_step) : whole_sequence(every_step) {}
  std::string_view name() const override { return "lstm"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// Back-propagation through time: the gradient for Lstm's first input.
struct LstmGrad final : Op {
  enum Input { kDy, kWeight, kGates, kCells };

  bool whole_sequence;

  explicit LstmGrad(bool every_step) : whole_sequence(every_step) {}
  std::string_view name() const override { return "lstm_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops

#pragma once

#include <vector>

#include "graph/graph.h"

namespace flatout::inline graph {

// What an op's gradient rule sees of one node, and how it answers. Positions are the op's own.
class Derivation {
 public:
  // `wanted` and `gradients` are indexed by the values of the forward graph.
  Derivation(Graph& graph, Node node, const std::vector<bool>& wanted,
             const std::vector<ValueId>& gradients)
      : graph_(graph), node_(std::move(node)), wanted_(wanted), gradients_(gradients) {}

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  ValueId input(int position) const { return node_.input(position); }
  ValueId output(int position) const { return node_.outputs[position]; }
  Shape input_shape(int position) const { return graph_.type(input(position)).shape; }
  DType input_dtype(int position) const { return graph_.type(input(position)).dtype; }
  ValueId output_gradient() const { return gradients_[output(0)]; }
  bool wants(int position) const { return input(position) != kNoValue && wanted_[input(position)]; }

  template <class OpType>
  std::vector<ValueId> add(OpType op, std::vector<ValueId> inputs) {
    return graph_.add(std::move(op), node_.name, std::move(inputs));
  }

  // Gives this node's share of an input's gradient.
  void give(int position, ValueId gradient) {
    if (wants(position)) shares_.push_back({input(position), gradient});
  }

  // The same for a gradient that is one node, which is added only if it is wanted.
  template <class OpType>
  void give(int position, OpType op, std::vector<ValueId> inputs) {
    if (wants(position)) give(position, add(std::move(op), std::move(inputs))[0]);
  }

  struct Share {
    ValueId value;
    ValueId gradient;
  };
  const std::vector<Share>& shares() const { return shares_; }

 private:
  Graph& graph_;
  Node node_;
  const std::vector<bool>& wanted_;
  const std::vector<ValueId>& gradients_;
  std::vector<Share> shares_;
};

}  // namespace flatout::inline graph

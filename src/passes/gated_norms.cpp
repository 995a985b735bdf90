#include "passes/gated_norms.h"

#include <algorithm>

#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/gated_norm.h"

namespace flatout::inline passes {
namespace {

using Sums = GatedNormSums;
using Grad = GatedNormDataGrad;

// Each step looks at the node at `index`, and may change nodes anywhere, but keeps that index on
// it.
class Gating {
 public:
  Gating(Graph& graph, const SupportQuery& supported)
      : graph_(graph), nodes_(graph.nodes), supported_(supported) {}

  void run() {
    for (const auto step :
         {&Gating::gate_by_bits, &Gating::pair_norms, &Gating::pair_sums, &Gating::pair_data_grads,
          &Gating::gate_in_data_grad, &Gating::halve_shortcut}) {
      for (int index = 0; index < std::ssize(nodes_); ++index) (this->*step)(index);
    }
  }

 private:
  int producer_of(ValueId value) const {
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      if (std::ranges::count(nodes_[index].outputs, value) > 0) return index;
    }
    return kNoNode;
  }

  // A node comes once for each time that it reads the value.
  std::vector<int> readers_of(ValueId value) const {
    std::vector<int> readers;
    for (int index = 0; index < std::ssize(nodes_); ++index)
      readers.insert(readers.end(), std::ranges::count(nodes_[index].inputs, value), index);
    return readers;
  }

  bool has_one_reader(ValueId value) const {
    return graph_.values[value].storage == Storage::temporary && readers_of(value).size() == 1;
  }

  bool can_move_up(const Node& node, int index) const {
    return std::ranges::all_of(node.inputs,
                               [&](ValueId input) { return producer_of(input) <= index; });
  }

  // The sums that a data gradient or BatchNormParameterGrad makes behind a gate, but for its bits.
  struct GatedSums {
    ValueId gate;
    Node node;
  };
  static std::optional<GatedSums> gated_sums_in(const Node& node) {
    using Plain = BatchNormParameterGrad;
    using Fused = ConvDataGrad;
    if (const auto* op = node.as<Plain>(); op != nullptr && node.input(Plain::kGate) != kNoValue) {
      return {{node.inputs[Plain::kGate],
               {std::make_shared<Sums>(op->epsilon), node.name, node.inputs, node.outputs}}};
    }
    const auto* op = node.as<Fused>();
    if (op == nullptr || node.input(Fused::kGate) == kNoValue ||
        node.input(Fused::kNormX) == kNoValue) {
      return std::nullopt;
    }
    return {
        {node.inputs[Fused::kGate],
         {std::make_shared<Sums>(op->epsilon),
          node.name,
          {node.inputs[Fused::kNormX], node.inputs[Fused::kMean], node.inputs[Fused::kVariance],
           kNoValue, kNoValue, node.inputs[Fused::kResidual]},
          {node.outputs[Fused::kDScale], node.outputs[Fused::kDShift], node.outputs[Fused::kDx]}}}};
  }

  // The backward pass then reads a sixteenth of the bytes for the gate.
  void gate_by_bits(int& index) {
    std::optional<GatedSums> sums = gated_sums_in(nodes_[index]);
    const int source = sums ? producer_of(sums->gate) : kNoNode;
    const auto* norm = source != kNoNode ? nodes_[source].as<BatchNorm>() : nullptr;
    if (norm == nullptr || norm->clamp == Clamp::none ||
        graph_.type(sums->gate).channels() % kGatesInByte != 0) {
      return;
    }
    Node gated = nodes_[source];
    gated.op = std::make_shared<GatedNorm>(norm->epsilon, norm->clamp);
    if (!supported_(graph_.signature(gated))) return;
    graph_.complete_outputs(gated);
    nodes_[source] = gated;
    sums->node.set_input(Sums::kGates, gated.outputs[GatedNorm::kGates]);
    if (nodes_[index].as<ConvDataGrad>() != nullptr) {
      Node plain = nodes_[index];
      plain.inputs.resize(ConvDataGrad::kResidual);
      plain.outputs.clear();
      graph_.complete_outputs(plain);
      sums->node.set_input(Sums::kDy, plain.outputs[0]);
      nodes_.insert(nodes_.begin() + index++, plain);
    }
    nodes_[index] = sums->node;
  }

  // A residual that is another batch norm's result is never stored.
  void pair_norms(int& index) {
    Node& node = nodes_[index];
    const auto* op = node.as<GatedNorm>();
    const ValueId residual = node.input(GatedNorm::kResidual);
    if (op == nullptr || residual == kNoValue || !has_one_reader(residual)) return;
    const int source = producer_of(residual);
    const Node& other = nodes_[source];
    const auto* norm = other.as<BatchNorm>();
    if (norm == nullptr || norm->clamp != Clamp::none || norm->epsilon != op->epsilon ||
        other.input(BatchNorm::kResidual) != kNoValue) {
      return;
    }
    node.inputs.resize(GatedNorm::kResidual);
    node.inputs.insert(node.inputs.end(), other.inputs.begin(),
                       other.inputs.begin() + BatchNorm::kResidual);
    nodes_.erase(nodes_.begin() + source);
    --index;
  }

  // The two norms of a residual sum have one gradient, which is then read once for their sums.
  void pair_sums(int& index) {
    using Plain = BatchNormParameterGrad;
    Node& node = nodes_[index];
    const auto* op = node.as<Sums>();
    if (op == nullptr) return;
    for (const int reader : readers_of(node.outputs[Sums::kGatedDy])) {
      const Node& other = nodes_[reader];
      const auto* plain = other.as<Plain>();
      if (plain == nullptr || plain->epsilon != op->epsilon ||
          other.input(Plain::kGate) != kNoValue || !can_move_up(other, index)) {
        continue;
      }
      node.inputs.resize(Sums::kOtherX, kNoValue);
      node.inputs.insert(node.inputs.end(), other.inputs.begin(),
                         other.inputs.begin() + Plain::kDy);
      node.outputs.insert(node.outputs.end(), other.outputs.begin(), other.outputs.end());
      nodes_.erase(nodes_.begin() + reader);
      return;
    }
  }

  // Those that read the gated gradient of the sums at `index`, and go through the moments.
  std::vector<int> data_grads_after(int index) const {
    const auto* op = nodes_[index].as<Sums>();
    if (op == nullptr) return {};
    std::vector<int> readers = readers_of(nodes_[index].outputs[Sums::kGatedDy]);
    std::erase_if(readers, [&](int reader) {
      const auto* plain = nodes_[reader].as<BatchNormDataGrad>();
      return plain == nullptr || plain->epsilon != op->epsilon ||
             nodes_[reader].input(BatchNormDataGrad::kX) == kNoValue;
    });
    return readers;
  }

  // And once for their data gradients.
  void pair_data_grads(int& index) {
    const std::vector<int> readers = data_grads_after(index);
    if (readers.size() != 2 || !can_move_up(nodes_[readers[1]], readers[0] - 1)) return;
    Node& node = nodes_[readers[0]];
    Node other = nodes_[readers[1]];
    node.op = std::make_shared<Grad>(nodes_[index].as<Sums>()->epsilon);
    node.inputs.resize(Grad::kOtherX, kNoValue);
    other.inputs.erase(other.inputs.begin() + BatchNormDataGrad::kDy);
    node.inputs.insert(node.inputs.end(), other.inputs.begin(), other.inputs.end());
    node.outputs.push_back(other.outputs[0]);
    nodes_.erase(nodes_.begin() + readers[1]);
  }

  // A gated gradient that only the norm's own data gradient reads is never stored.
  void gate_in_data_grad(int& index) {
    const std::vector<int> readers = data_grads_after(index);
    Node& sums = nodes_[index];
    if (readers.size() != 1 || !has_one_reader(sums.outputs[Sums::kGatedDy]) ||
        sums.input(Sums::kMoreDy) != kNoValue || sums.input(Sums::kOtherX) != kNoValue) {
      return;
    }
    Node& node = nodes_[readers[0]];
    node.op = std::make_shared<Grad>(sums.as<Sums>()->epsilon);
    node.set_input(Grad::kDy, sums.inputs[Sums::kDy]);
    node.set_input(Grad::kGates, sums.inputs[Sums::kGates]);
    sums = with_changed_op<Sums>(sums, [](Sums& op) { op.keeps_dy = false; });
    sums.outputs.pop_back();
  }

  // Three quarters of a strided shortcut's data gradient are zeros, which are never stored.
  void halve_shortcut(int& index) {
    Node& sums = nodes_[index];
    if (sums.as<Sums>() == nullptr || sums.input(Sums::kMoreDy) == kNoValue) return;
    for (const int position : {Sums::kDy, Sums::kMoreDy}) {
      const int source = producer_of(sums.inputs[position]);
      const auto* op = source != kNoNode ? nodes_[source].as<ConvDataGrad>() : nullptr;
      if (op == nullptr || op->window != Window{1, 2} || !has_one_reader(sums.inputs[position]) ||
          nodes_[source].inputs.size() > ConvDataGrad::kResidual) {
        continue;
      }
      const Shape halved = op->window.slide_over(op->x_shape, op->x_shape[3]);
      graph_.values[sums.inputs[position]].type.shape = halved;
      nodes_[source].op = std::make_shared<ConvDataGrad>(Window(), halved, op->groups);
      std::swap(sums.inputs[position], sums.inputs[Sums::kMoreDy]);
      sums = with_changed_op<Sums>(sums, [](Sums& changed) { changed.halved = true; });
      return;
    }
  }

  Graph& graph_;
  std::vector<Node>& nodes_;
  const SupportQuery& supported_;
};

}  // namespace

void gate_norms_by_bits(Graph& graph, const SupportQuery& supported) {
  Gating(graph, supported).run();
}

}  // namespace flatout::inline passes

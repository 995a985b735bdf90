#include "passes/fusion.h"

#include <algorithm>
#include <optional>

#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/layer_norm.h"
#include "ops/linear.h"
#include "ops/norm_pool.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/unary.h"

namespace flatout::inline passes {
namespace {

using Nodes = std::vector<Node>;

// A fused node does its steps in a fixed order, so it can take on only a later step. Inputs stand
// in that order too.
bool ends_before(const Node& node, std::size_t input) { return node.inputs.size() <= input; }

bool has_no_ending(const Conv& conv) {
  return conv.clamp == Clamp::none && !conv.function && !conv.moments;
}
bool has_no_ending(const BatchNorm& norm) { return norm.clamp == Clamp::none; }
bool has_no_ending(const ConvDataGrad& /*gradient*/) { return true; }
bool has_no_ending(const LayerNormGrad& /*gradient*/) { return true; }
bool has_no_ending(const Scale& /*scale*/) { return true; }

// The producer, now writing what the consumer wrote.
Node absorbing(const Link& link) {
  Node node = link.producer;
  node.outputs[0] = link.consumer.outputs[0];
  return node;
}

template <class Producer>
Nodes absorb_add(const Link& link) {
  const auto* op = link.producer.as<Producer>();
  if (op == nullptr || link.consumer.as<Add>() == nullptr || !link.exclusive) return {};
  if (!has_no_ending(*op) || !ends_before(link.producer, Producer::kResidual)) return {};
  Node node = absorbing(link);
  node.set_input(Producer::kResidual, link.consumer.inputs[1 - link.position]);
  return {node};
}

template <class OpType>
Node also_ending_in(Clamp clamp, const Node& node) {
  return with_changed_op<OpType>(node, [&](OpType& op) { op.clamp = combined(op.clamp, clamp); });
}

template <class Producer>
Nodes absorb_relu(const Link& link) {
  const auto* relu = link.consumer.as<Relu>();
  if (link.producer.as<Producer>() == nullptr || relu == nullptr || !link.exclusive) return {};
  return {also_ending_in<Producer>(relu->clamp, absorbing(link))};
}

// In training the gradient reads the function's input too, so this serves inference and frozen
// layers.
Nodes absorb_function(const Link& link) {
  const auto* conv = link.producer.as<Conv>();
  const auto* unary = link.consumer.as<Unary>();
  if (conv == nullptr || unary == nullptr || !link.exclusive) return {};
  if (!has_no_ending(*conv) || !ends_before(link.producer, Conv::kResidual)) return {};
  return {with_changed_op<Conv>(absorbing(link), [&](Conv& op) { op.function = unary->function; })};
}

// Squeeze-and-excite reads its map twice, and this joins the two gradients.
Nodes absorb_pool_grad(const Link& link) {
  if (link.producer.as<GlobalAveragePoolGrad>() == nullptr || link.consumer.as<Scale>() == nullptr)
    return {};
  if (!link.exclusive || link.position != Scale::kResidual ||
      link.consumer.input(Scale::kSpread) != kNoValue)
    return {};
  Node node = link.consumer;
  node.set_input(Scale::kResidual, kNoValue);
  node.set_input(Scale::kSpread, link.producer.inputs[0]);
  return {node};
}

// What the gradient of either kind of activation reads.
struct Gate {
  ValueId dy;
  ValueId value;
  Clamp clamp = Clamp::relu;
  FusedFunction function;

  template <class OpType>
  Node added_to(const Node& node) const {
    Node gated = with_changed_op<OpType>(node, [&](OpType& op) {
      op.gated_by = clamp;
      op.gate_function = function;
    });
    gated.set_input(OpType::kGate, value);
    return gated;
  }
};

std::optional<Gate> gate_in(const Node& node) {
  if (const auto* op = node.as<ReluGrad>())
    return Gate{node.inputs[ReluGrad::kDy], node.inputs[ReluGrad::kGate], op->gated_by};
  if (const auto* op = node.as<UnaryGrad>())
    return Gate{node.inputs[UnaryGrad::kDy], node.inputs[UnaryGrad::kX], Clamp::relu, op->function};
  return std::nullopt;
}

Nodes absorb_moments(const Link& link) {
  const auto* conv = link.producer.as<Conv>();
  if (conv == nullptr || conv->moments || conv->function || link.consumer.as<Moments>() == nullptr)
    return {};
  Node node = with_changed_op<Conv>(link.producer, [](Conv& op) { op.moments = true; });
  node.outputs = {link.value(), link.consumer.outputs[Moments::kMean],
                  link.consumer.outputs[Moments::kVariance]};
  return {node};
}

Nodes absorb_gate(const Link& link) {
  const std::optional<Gate> gate = gate_in(link.consumer);
  if (link.producer.as<ConvDataGrad>() == nullptr || !gate) return {};
  if (!link.exclusive || link.value() != gate->dy) return {};
  if (!ends_before(link.producer, ConvDataGrad::kGate)) return {};
  return {gate->added_to<ConvDataGrad>(absorbing(link))};
}

Nodes absorb_parameter_grad(const Link& link) {
  using NormSums = BatchNormParameterGrad;
  const auto* sums = link.consumer.as<NormSums>();
  if (sums == nullptr || link.position != NormSums::kDy ||
      !ends_before(link.consumer, NormSums::kGate)) {
    return {};
  }
  if (const std::optional<Gate> gate = gate_in(link.producer)) {
    Node node = gate->added_to<NormSums>(link.consumer);
    node.set_input(NormSums::kDy, gate->dy);
    node.outputs.push_back(link.value());
    return {node};
  }
  if (link.producer.as<ConvDataGrad>() == nullptr) return {};
  if (!ends_before(link.producer, ConvDataGrad::kNormX)) return {};
  Node node = with_changed_op<ConvDataGrad>(link.producer,
                                            [&](ConvDataGrad& op) { op.epsilon = sums->epsilon; });
  node.set_input(ConvDataGrad::kNormX, link.consumer.inputs[NormSums::kX]);
  node.set_input(ConvDataGrad::kMean, link.consumer.inputs[NormSums::kMean]);
  node.set_input(ConvDataGrad::kVariance, link.consumer.inputs[NormSums::kVariance]);
  node.outputs = {link.value(), link.consumer.outputs[NormSums::kDScale],
                  link.consumer.outputs[NormSums::kDShift]};
  return {node};
}

// The inputs of FoldBatchNorm that a node gives, if it only scales and shifts each channel of x.
std::optional<Node> fold_of(const Node& node) {
  Node fold{nullptr, node.name, node.inputs, {}, Phase::prepare};
  if (const auto* norm = node.as<BatchNorm>()) {
    if (!has_no_ending(*norm) || !ends_before(node, BatchNorm::kResidual)) return std::nullopt;
    fold.op = std::make_shared<FoldBatchNorm>(norm->epsilon);
    return fold;
  }
  if (node.as<Scale>() == nullptr || !ends_before(node, Scale::kResidual)) return std::nullopt;
  fold.op = std::make_shared<FoldBatchNorm>(0);
  fold.inputs.clear();
  fold.set_input(FoldBatchNorm::kScale, node.inputs[Scale::kFactor]);
  return fold;
}

}  // namespace

void pool_early(Graph& graph, const SupportQuery& supported) {
  rewrite_links(graph, supported, [](const Link& link) -> Nodes {
    const auto* relu = link.producer.as<Relu>();
    if (relu == nullptr || link.consumer.as<MaxPool>() == nullptr || !link.exclusive) return {};
    Node node = also_ending_in<MaxPool>(relu->clamp, link.consumer);
    node.inputs = link.producer.inputs;
    return {node};
  });
  rewrite_links(graph, supported, [](const Link& link) -> Nodes {
    const auto* norm = link.producer.as<BatchNorm>();
    const auto* pool = link.consumer.as<MaxPool>();
    if (norm == nullptr || pool == nullptr || !link.exclusive) return {};
    if (norm->fixed_moments || !ends_before(link.producer, BatchNorm::kResidual)) return {};
    auto op = std::make_shared<NormMaxPool>(pool->window, norm->epsilon);
    op->clamp = combined(norm->clamp, pool->clamp);
    return {{op, link.consumer.name, link.producer.inputs, link.consumer.outputs}};
  });
}

void fold_batch_norms(Graph& graph, const SupportQuery& supported,
                      const std::vector<ValueId>& trained) {
  const auto is_constant = [&](ValueId input) {
    return input == kNoValue || (graph.values[input].storage == Storage::state &&
                                 std::find(trained.begin(), trained.end(), input) == trained.end());
  };
  rewrite_links(graph, supported, [&](const Link& link) -> Nodes {
    const auto* conv = link.producer.as<Conv>();
    if (conv == nullptr || link.position != 0 || !link.exclusive || !has_no_ending(*conv))
      return {};
    const std::optional<Node> found = fold_of(link.consumer);
    if (!found || !ends_before(link.producer, Conv::kResidual)) return {};
    Node fold = *found;
    fold.set_input(FoldBatchNorm::kWeight, link.producer.inputs[Conv::kWeight]);
    fold.set_input(FoldBatchNorm::kBias, link.producer.input(Conv::kBias));
    if (!std::all_of(fold.inputs.begin(), fold.inputs.end(), is_constant)) return {};

    graph.complete_outputs(fold);
    Node folded = absorbing(link);
    folded.set_input(Conv::kWeight, fold.outputs[FoldBatchNorm::kFoldedWeight]);
    folded.set_input(Conv::kBias, fold.outputs[FoldBatchNorm::kFoldedBias]);
    return {fold, folded};
  });
  std::stable_partition(graph.nodes.begin(), graph.nodes.end(),
                        [](const Node& node) { return node.phase == Phase::prepare; });
}

void fuse(Graph& graph, const SupportQuery& supported) {
  // In the order of the steps within each fused node.
  for (const auto rule :
       {absorb_add<Conv>, absorb_add<BatchNorm>, absorb_add<ConvDataGrad>, absorb_add<Scale>,
        absorb_add<LayerNormGrad>, absorb_pool_grad, absorb_relu<Conv>, absorb_relu<BatchNorm>,
        absorb_relu<Linear>, absorb_function, absorb_moments, absorb_gate, absorb_parameter_grad}) {
    rewrite_links(graph, supported, rule);
  }
}

}  // namespace flatout::inline passes

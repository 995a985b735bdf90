#include "passes/fusion.h"

#include <algorithm>

#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm_pool.h"
#include "ops/pool.h"

namespace flatout::inline passes {
namespace {

using Nodes = std::vector<Node>;

// A fused node does its steps in a fixed order, so it can take on only a later step. Inputs stand
// in that order too.
bool ends_before(const Node& node, std::size_t input) { return node.inputs.size() <= input; }

bool has_no_ending(const Conv& conv) { return conv.clamp == Clamp::none && !conv.moments; }
bool has_no_ending(const BatchNorm& norm) { return norm.clamp == Clamp::none; }
bool has_no_ending(const ConvDataGrad& /*gradient*/) { return true; }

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

Nodes absorb_moments(const Link& link) {
  const auto* conv = link.producer.as<Conv>();
  if (conv == nullptr || conv->moments || link.consumer.as<Moments>() == nullptr) return {};
  Node node = with_changed_op<Conv>(link.producer, [](Conv& op) { op.moments = true; });
  node.outputs = {link.value(), link.consumer.outputs[Moments::kMean],
                  link.consumer.outputs[Moments::kVariance]};
  return {node};
}

Nodes absorb_relu_grad(const Link& link) {
  const auto* gate = link.consumer.as<ReluGrad>();
  if (link.producer.as<ConvDataGrad>() == nullptr || gate == nullptr) return {};
  if (!link.exclusive || link.position != ReluGrad::kDy) return {};
  if (!ends_before(link.producer, ConvDataGrad::kGate)) return {};
  Node node = with_changed_op<ConvDataGrad>(
      absorbing(link), [&](ConvDataGrad& op) { op.gated_by = gate->gated_by; });
  node.set_input(ConvDataGrad::kGate, link.consumer.inputs[ReluGrad::kGate]);
  return {node};
}

Nodes absorb_parameter_grad(const Link& link) {
  using Sums = BatchNormParameterGrad;
  const auto* sums = link.consumer.as<Sums>();
  if (sums == nullptr || link.position != Sums::kDy || !ends_before(link.consumer, Sums::kGate)) {
    return {};
  }
  if (const auto* gate = link.producer.as<ReluGrad>()) {
    Node node =
        with_changed_op<Sums>(link.consumer, [&](Sums& op) { op.gated_by = gate->gated_by; });
    node.set_input(Sums::kDy, link.producer.inputs[ReluGrad::kDy]);
    node.set_input(Sums::kGate, link.producer.inputs[ReluGrad::kGate]);
    node.outputs.push_back(link.value());
    return {node};
  }
  if (link.producer.as<ConvDataGrad>() == nullptr) return {};
  if (!ends_before(link.producer, ConvDataGrad::kNormX)) return {};
  Node node = with_changed_op<ConvDataGrad>(link.producer,
                                            [&](ConvDataGrad& op) { op.epsilon = sums->epsilon; });
  node.set_input(ConvDataGrad::kNormX, link.consumer.inputs[Sums::kX]);
  node.set_input(ConvDataGrad::kMean, link.consumer.inputs[Sums::kMean]);
  node.set_input(ConvDataGrad::kVariance, link.consumer.inputs[Sums::kVariance]);
  node.outputs = {link.value(), link.consumer.outputs[Sums::kDScale],
                  link.consumer.outputs[Sums::kDShift]};
  return {node};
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
    const auto* norm = link.consumer.as<BatchNorm>();
    if (conv == nullptr || norm == nullptr || link.position != BatchNorm::kX) return {};
    if (!link.exclusive || !has_no_ending(*conv) || !has_no_ending(*norm)) return {};
    if (!ends_before(link.producer, Conv::kResidual)) return {};
    if (!ends_before(link.consumer, BatchNorm::kResidual)) return {};

    Node fold{std::make_shared<FoldBatchNorm>(norm->epsilon),
              link.consumer.name,
              link.consumer.inputs,
              {},
              Phase::prepare};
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
  for (const auto rule : {absorb_add<Conv>, absorb_add<BatchNorm>, absorb_add<ConvDataGrad>,
                          absorb_relu<Conv>, absorb_relu<BatchNorm>, absorb_relu<Linear>,
                          absorb_moments, absorb_relu_grad, absorb_parameter_grad}) {
    rewrite_links(graph, supported, rule);
  }
}

}  // namespace flatout::inline passes

#include "passes/distribute.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "ops/batch_norm.h"
#include "ops/elementwise.h"
#include "ops/exchange.h"
#include "ops/linear.h"
#include "ops/norm_pool.h"
#include "passes/rewriter.h"

namespace flatout::inline passes {
namespace {

// Smaller gradients are copied into a bucket, so that latency does not rule.
constexpr std::int64_t kAloneElements = 1 << 18;
constexpr std::int64_t kBucketElements = 1 << 20;
// Smaller tensors are not worth dividing, and every rank updates them.
constexpr std::int64_t kDividedElements = 1 << 12;

std::vector<TensorType> types_of(const Graph& graph, const std::vector<ValueId>& values) {
  std::vector<TensorType> types;
  for (const ValueId value : values) types.push_back(graph.type(value));
  return types;
}

// Appends transfers as gradients are offered, and what follows their arrival at the end.
class Exchange {
 public:
  Exchange(Graph& graph, const RankPlan& plan, Phase phase)
      : graph_(graph), plan_(plan), phase_(phase) {}

  void offer(Gradient& gradient) {
    gradient.summed = true;
    const std::int64_t elements = graph_.type(gradient.value).elements();
    const bool divides = plan_.comm == Comm::server || plan_.comm == Comm::sharded;
    if (divides && elements >= kDividedElements) {
      gradient.parts = parts_of(elements);
      in_flight_.push_back(for_the_wire(gradient.value));
      arrive_at(gradient, add(ReduceParts(gradient.parts, plan_.rank), {in_flight_.back()}));
    } else if (elements >= kAloneElements) {
      arrive_at(gradient, add(AllReduce(), {for_the_wire(gradient.value)}));
    } else {
      bucket_.push_back(&gradient);
      if ((bucket_elements_ += elements) >= kBucketElements) send_bucket();
    }
  }

  // A weight gradient is the product of two thin matrices, which may be far less to send.
  bool prefers_factors(const Node& node) const {
    if (plan_.comm != Comm::factors || node.as<LinearWeightGrad>() == nullptr) return false;
    const std::int64_t factors =
        graph_.type(node.inputs[0]).elements() + graph_.type(node.inputs[1]).elements();
    return plan_.size * factors < graph_.type(node.outputs[0]).elements();
  }

  void gather_factors(Node node) {
    for (ValueId& factor : node.inputs) {
      factor = add(AllGather(plan_.size), {add(PadRows(), {factor})});
    }
    put_off(with_changed_op<LinearWeightGrad>(node, [](auto& op) { op.every_row = true; }));
  }

  void put_off(const Node& node) {
    on_arrival_.emplace_back([this, node] { graph_.nodes.push_back(node); });
  }

  void finish() {
    send_bucket();
    graph_.add(Await(), kName, in_flight_, phase_);
    for (const auto& action : on_arrival_) action();
  }

 private:
  static constexpr const char* kName = "gradients";

  template <class OpType>
  ValueId add(OpType op, std::vector<ValueId> inputs) {
    return graph_.add(std::move(op), kName, std::move(inputs), phase_)[0];
  }

  Parts parts_of(std::int64_t elements) const {
    if (plan_.comm == Comm::sharded) return even_parts(elements, plan_.size);
    Parts parts(plan_.size, {elements, elements});
    parts[0].begin = 0;
    return parts;
  }

  ValueId for_the_wire(ValueId value) {
    return plan_.compress ? add(Cast(DType::bf16), {value}) : value;
  }
  ValueId from_the_wire(ValueId value) {
    return plan_.compress ? add(Cast(DType::f32), {value}) : value;
  }

  void arrive_at(Gradient& gradient, ValueId sum) {
    on_arrival_.emplace_back([this, &gradient, sum] { gradient.value = from_the_wire(sum); });
  }

  void send_bucket() {
    if (bucket_.empty()) return;
    std::vector<ValueId> values;
    for (const Gradient* gradient : bucket_) values.push_back(gradient->value);
    const ValueId sum = add(AllReduce(), {for_the_wire(add(Bundle(), values))});
    on_arrival_.emplace_back([this, values, sum, members = std::exchange(bucket_, {})] {
      const std::vector<ValueId> sums =
          graph_.add(Unbundle(types_of(graph_, values)), kName, {from_the_wire(sum)}, phase_);
      for (std::size_t index = 0; index < sums.size(); ++index) members[index]->value = sums[index];
    });
    bucket_elements_ = 0;
  }

  Graph& graph_;
  const RankPlan& plan_;
  Phase phase_;
  std::vector<Gradient*> bucket_;
  std::int64_t bucket_elements_ = 0;
  std::vector<ValueId> in_flight_;
  std::vector<std::function<void()>> on_arrival_;
};

std::vector<ValueId> sum_at_once(Graph& graph, const std::string& name,
                                 const std::vector<ValueId>& values, bool weigh_before) {
  const ValueId sum =
      graph.add(AllReduce(), name, graph.add(Bundle(weigh_before), name, values))[0];
  graph.add(Await(), name, {});
  return graph.add(Unbundle(types_of(graph, values), !weigh_before), name, {sum});
}

}  // namespace

void synchronise_batch_norms(Graph& graph, const RankPlan& plan,
                             const std::vector<ValueId>& moments, ValueId shares) {
  using Grad = BatchNormDataGrad;
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool backward = node.as<Grad>() != nullptr || node.as<NormMaxPoolGrad>() != nullptr;
    if (backward && node.input(Grad::kX) != kNoValue) {
      // The op divides by this rank's samples, so the weighted sums give the whole batch's means.
      const std::vector<ValueId> sums = sum_at_once(
          graph, node.name, {node.inputs[Grad::kDScale], node.inputs[Grad::kDShift]}, false);
      node.inputs[Grad::kDScale] = sums[0];
      node.inputs[Grad::kDShift] = sums[1];
    }
    std::vector<ValueId> whole;
    std::vector<ValueId> own;
    for (ValueId& output : node.outputs) {
      if (std::ranges::count(moments, output) == 0) continue;
      whole.push_back(output);
      own.push_back(output = graph.declare(node.name, graph.type(output), Storage::temporary));
    }
    graph.nodes.push_back(node);
    if (own.empty()) continue;
    const ValueId all =
        graph.add(AllGather(plan.size), node.name, graph.add(Bundle(), node.name, own))[0];
    graph.add(Await(), node.name, {});
    graph.nodes.push_back({std::make_shared<MergeMoments>(), node.name, {all, shares}, whole});
  }
}

void average_over_ranks(Graph& graph, const std::vector<ValueId*>& values) {
  std::vector<ValueId> own;
  for (const ValueId* value : values) own.push_back(*value);
  const std::vector<ValueId> means = sum_at_once(graph, "statistics", own, true);
  for (std::size_t index = 0; index < means.size(); ++index) *values[index] = means[index];
}

void sum_during_backward(Graph& graph, const RankPlan& plan, std::vector<Gradient>& gradients,
                         bool only_factors) {
  std::multimap<ValueId, Gradient*> by_value;
  for (Gradient& gradient : gradients) by_value.emplace(gradient.value, &gradient);
  Exchange exchange(graph, plan, Phase::compute);
  std::vector<ValueId> late;  // made only when the factors have arrived
  for (const Node& node : std::exchange(graph.nodes, {})) {
    const bool gathers = exchange.prefers_factors(node);
    const bool is_late = gathers || std::ranges::count(late, node.input(0)) > 0;
    if (gathers) {
      exchange.gather_factors(node);
    } else if (is_late) {
      exchange.put_off(node);
    } else {
      graph.nodes.push_back(node);
    }
    for (const ValueId output : node.outputs) {
      if (is_late) late.push_back(output);
      for (auto [entry, end] = by_value.equal_range(output); entry != end; ++entry) {
        entry->second->summed = is_late;
        if (!is_late && !only_factors) exchange.offer(*entry->second);
      }
    }
  }
  exchange.finish();
}

void sum_accumulated(Graph& graph, const RankPlan& plan, std::vector<Gradient>& gradients) {
  Exchange exchange(graph, plan, Phase::update);
  for (Gradient& gradient : gradients) {
    if (!gradient.summed) exchange.offer(gradient);
  }
  exchange.finish();
}

}  // namespace flatout::inline passes

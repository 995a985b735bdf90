// The passes must not change the results or gradients of any graph of layers.

#include "passes/fusion.h"
#include "passes/prologue.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "graph/evaluate.h"
#include "graph/subject.h"
#include "ops/attention.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/elementwise.h"
#include "ops/layer_norm.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/shift.h"
#include "ops/unary.h"
#include "passes/autodiff.h"
#include "passes/unread_tokens.h"

namespace flatout::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kBatch = 6;
constexpr std::int64_t kChannels = 4;

// Every layer keeps the shape, so that any may read any earlier one.
class RandomNetwork {
 public:
  explicit RandomNetwork(std::uint64_t seed) : random_("network", {seed}) {
    const ValueId x = tensor({kBatch, 5, 3, kChannels}, -4, 4, Storage::input);
    result = add(Conv(Window()), {x, parameter({kChannels, 1, 1, kChannels}, true)});
    grow(9);
    if (random_.chance(0.4)) result = add(Shift::picking({2, 6}), {result});
    const std::int64_t features = graph.type(result).sample_elements();
    result = add(Linear(), {add(Flatten(), {result}), parameter({kChannels, features}, true)});
    grow(2);
    graph.values[result].storage = Storage::output;
    seed_gradient = tensor(graph.type(result).shape, -1, 1, Storage::input);
  }

  Graph graph;
  std::vector<Given> given;
  std::vector<ValueId> trained;
  ValueId result = kNoValue;
  ValueId seed_gradient = kNoValue;

 private:
  ValueId tensor(const Shape& shape, double low, double high, Storage storage = Storage::state) {
    const ValueId value =
        graph.declare("t" + std::to_string(given.size()), {DType::f32, shape}, storage);
    Floats data(graph.type(value).elements());
    for (float& element : data) element = static_cast<float>(random_.uniform(low, high));
    given.push_back({value, data});
    return value;
  }

  ValueId parameter(const Shape& shape, bool trains) {
    const double spread = 3 / std::sqrt(TensorType{DType::f32, shape}.sample_elements());
    const ValueId value = tensor(shape, -spread, spread);
    if (trains) trained.push_back(value);
    return value;
  }

  template <class OpType>
  ValueId add(const OpType& op, const std::vector<ValueId>& inputs) {
    return graph.add(op, "layer", inputs)[0];
  }

  ValueId conv(ValueId x, int size, int groups) {
    const bool trains = random_.chance(0.6);
    const ValueId weight =
        parameter({kChannels, size, size, graph.type(x).channels() / groups}, trains);
    const ValueId bias = random_.chance(0.5) ? parameter({kChannels}, trains) : kNoValue;
    return add(Conv({size, 1, size / 2}, groups), {x, weight, bias});
  }

  ValueId batch_norm(ValueId x) {
    BatchNorm norm(0.1F);  // so large that a dead channel does not magnify rounding errors
    norm.fixed_moments = random_.chance(0.5);
    const std::vector<ValueId> moments =
        norm.fixed_moments ? std::vector{tensor({kChannels}, -1, 1), tensor({kChannels}, 1, 4)}
                           : graph.add(Moments(), "layer", {x});
    const bool trains = random_.chance(0.5);
    return add(norm, {x, moments[0], moments[1], parameter({kChannels}, trains),
                      parameter({kChannels}, trains)});
  }

  ValueId function(ValueId x) {
    return add(Unary(kUnaryFunctions[random_.below(kUnaryFunctions.size())]), {x});
  }

  ValueId newer_layer(ValueId x, bool flat) {
    const auto channel = [&] { return parameter({kChannels}, random_.chance(0.5)); };
    switch (random_.below(flat ? 4 : 9)) {
      case 0:
        return function(x);
      case 1:
        return function(batch_norm(x));
      case 2:
        return add(Scale(), {x, channel()});
      case 3:
        return add(LayerNorm(0.1F), {x, channel(), channel()});
      case 4:
        return conv(function(batch_norm(x)), 3, kChannels);
      case 5:
        return add(Scale(), {conv(function(conv(x, 1, 1)), 1, 1), channel()});
      case 6:
        return add(Attention(2), {add(Concat(), {x, function(x), conv(x, 1, 1)})});
      default:
        return conv(add(Scale(), {x, function(conv(add(GlobalAveragePool(true), {x}), 1, 1))}), 1,
                    1);
    }
  }

  ValueId layer(ValueId x, ValueId other) {
    const bool flat = graph.type(x).shape.size() == 2;
    if (random_.chance(0.35)) return newer_layer(x, flat);
    switch (random_.below(flat ? 6 : 11)) {
      case 0:
        return add(Relu(), {x});
      case 1:
        return add(Relu(Clamp::relu6), {x});
      case 2:
        return add(Add(), {x, other});
      case 3:
        return add(Add(), {other, x});
      case 4:
        return batch_norm(x);
      case 5:
        return add(Dropout(0.2F, graph.nodes.size()), {x});
      case 6:
        return add(MaxPool({3, 1, 1}), {x});
      case 7:
        return conv(add(Concat(), {other, x}), 1, 1);
      case 8:
        return batch_norm(conv(x, 3, kChannels));
      case 9:
        return batch_norm(conv(x, 1, 1));
      default:
        return conv(x, 3, 2);
    }
  }

  void grow(int layers) {
    std::vector<ValueId> earlier;
    for (int index = 0; index < layers; ++index) {
      earlier.push_back(result);
      result = layer(result, earlier[random_.below(std::ssize(earlier))]);
    }
  }

  Random random_;
};

bool everything(const Signature& /*node*/) { return true; }

// The result, and then the gradients. `nodes` gains the size of the graph.
std::vector<Floats> run(const RandomNetwork& network, Backend& backend, bool fused,
                        std::size_t& nodes) {
  Graph graph = network.graph;
  if (fused) {
    drop_unread_tokens(graph);
    fold_batch_norms(graph, everything, network.trained);
    pool_early(graph, everything);
  }
  std::vector<ValueId> wanted =
      differentiate(graph, network.result, network.trained, network.seed_gradient);
  wanted.insert(wanted.begin(), network.result);
  for (const ValueId value : wanted) graph.values[value].storage = Storage::output;
  if (fused) {
    fuse(graph, everything);
    normalise_in_consumers(graph, support_of(backend));
    scale_in_consumers(graph, support_of(backend));
    remake_cheap_results(graph);
  }
  nodes += graph.nodes.size();
  return evaluate(graph, backend, {kBatch}, network.given, wanted);
}

TEST(Fusion, KeepsTheResultsOfRandomGraphs) {
  // A dozen layers of rounding, against the largest gradient: some are sums that cancel to zero.
  constexpr double kTolerance = 1e-4;
  Subject cpu(Subject::all()[1]);
  std::size_t plain_nodes = 0;
  std::size_t fused_nodes = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const RandomNetwork network(seed);
    const std::vector<Floats> plain = run(network, cpu.backend(), false, plain_nodes);
    const std::vector<Floats> fused = run(network, cpu.backend(), true, fused_nodes);
    std::vector<double> largest(2);  // in the result, and in any gradient
    for (std::size_t which = 0; which < plain.size(); ++which) {
      double& bound = largest[which > 0 ? 1 : 0];
      for (const float value : plain[which]) bound = std::fmax(bound, std::abs(value));
    }
    for (std::size_t which = 0; which < plain.size(); ++which) {
      ASSERT_THAT(fused[which],
                  ::testing::Pointwise(
                      ::testing::FloatNear(kTolerance * largest[which > 0 ? 1 : 0]), plain[which]))
          << "seed " << seed << ", tensor " << which << "\n"
          << to_string(network.graph);
    }
  }
  EXPECT_LT(fused_nodes, plain_nodes * 9 / 10);
}

struct FrozenNorm : ::testing::Test {
  FrozenNorm() {
    BatchNorm norm(1e-5F);
    norm.fixed_moments = true;
    const ValueId y = graph.add(Conv(Window()), "c", {x, weight})[0];
    result =
        graph.add(norm, "n", {y, vector("mean"), vector("variance"), scale, vector("shift")})[0];
  }

  ValueId vector(const char* name) {
    return graph.declare(name, {DType::f32, {4}}, Storage::state);
  }

  std::string training_graph(ValueId trained) const {
    Graph copy = graph;
    fold_batch_norms(copy, everything, {trained});
    differentiate(copy, result, {trained},
                  copy.declare("seed", graph.type(result), Storage::input));
    return to_string(copy);
  }

  Graph graph;
  ValueId x = graph.declare("x", {DType::f32, {2, 3, 3, 4}}, Storage::input);
  ValueId weight = graph.declare("w", {DType::f32, {4, 1, 1, 4}}, Storage::state);
  ValueId scale = vector("scale");
  ValueId result = kNoValue;
};

TEST_F(FrozenNorm, FoldsOnlyIfNothingInItIsTrained) {
  EXPECT_THAT(training_graph(x), HasSubstr("fold_batch_norm"));
  EXPECT_THAT(training_graph(weight), Not(HasSubstr("fold_batch_norm")));
  EXPECT_THAT(training_graph(scale), Not(HasSubstr("fold_batch_norm")));
}

TEST_F(FrozenNorm, ComputesOnlyTheSumsThatAreWanted) {
  EXPECT_THAT(training_graph(weight), Not(HasSubstr("batch_norm_parameter_grad")));
  EXPECT_THAT(training_graph(scale), HasSubstr("batch_norm_parameter_grad"));
}

}  // namespace
}  // namespace flatout::testing

// The passes that only a GPU's graphs go through must not change a network's gradients. The
// reference back end has their ops too.

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "backend/reference/reference_backend.h"
#include "base/random.h"
#include "graph/evaluate.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/gated_norm.h"
#include "passes/autodiff.h"
#include "passes/fusion.h"
#include "passes/gated_norms.h"

namespace flatout::testing {
namespace {

constexpr int kGpuBatch = 3;
constexpr std::int64_t kGpuChannels = 8;

// Residual blocks of every form, one after another.
class Blocks {
 public:
  explicit Blocks(std::uint64_t seed) : random_("blocks", {seed}) {
    result = tensor({kGpuBatch, 9, 6, kGpuChannels}, -4, 4, Storage::input);
    for (int block = 0; block < 4; ++block) {
      const ValueId x = result;
      const int stride = block % 2 == 1 && random_.chance(0.5) ? 2 : 1;
      const ValueId early = random_.chance(0.3) ? normed(x, stride) : x;
      const ValueId path = normed(apply_clamp(normed(x)), stride);
      const bool projects = early == x && (stride > 1 || random_.chance(0.4));
      const ValueId shortcut = projects ? normed(x, stride) : early;
      result = random_.chance(0.5) ? add(Add(), {path, shortcut}) : add(Add(), {shortcut, path});
      if (random_.chance(0.8)) result = apply_clamp(result);
    }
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
  ValueId parameter(const Shape& shape, double spread) {
    return trained.emplace_back(tensor(shape, -spread, spread));
  }
  template <class OpType>
  ValueId add(const OpType& op, const std::vector<ValueId>& inputs) {
    return graph.add(op, "layer", inputs)[0];
  }
  ValueId apply_clamp(ValueId x) {
    return add(Relu(random_.chance(0.7) ? Clamp::relu : Clamp::relu6), {x});
  }
  ValueId normed(ValueId x, int stride = 1) {
    const ValueId y = add(Conv({1, stride}), {x, parameter({kGpuChannels, 1, 1, kGpuChannels}, 1)});
    BatchNorm norm(random_.chance(0.9) ? 0.1F : 0.2F);
    norm.fixed_moments = random_.chance(0.1);
    const std::vector<ValueId> moments =
        norm.fixed_moments
            ? std::vector{tensor({kGpuChannels}, -1, 1), tensor({kGpuChannels}, 1, 4)}
            : graph.add(Moments(), "layer", {y});
    return add(norm, {y, moments[0], moments[1], parameter({kGpuChannels}, 4),
                      parameter({kGpuChannels}, 2)});
  }

  Random random_;
};

TEST(GatedNorms, KeepTheGradientsOfResidualBlocks) {
  const std::unique_ptr<Backend> backend = make_reference_backend();
  std::set<std::pair<std::string, std::size_t>> forms;
  int halved = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const Blocks blocks(seed);
    Graph graph = blocks.graph;
    const std::vector<ValueId> wanted =
        differentiate(graph, blocks.result, blocks.trained, blocks.seed_gradient);
    for (const ValueId value : wanted) graph.values[value].storage = Storage::output;
    const std::vector<Floats> plain = evaluate(graph, *backend, {kGpuBatch}, blocks.given, wanted);
    fuse(graph, support_of(*backend));
    gate_norms_by_bits(graph, support_of(*backend));
    for (const Node& node : graph.nodes) {
      if (node.op->name().starts_with("gated")) forms.emplace(node.op->name(), node.inputs.size());
      if (const auto* sums = node.as<GatedNormSums>()) halved += sums->halved ? 1 : 0;
    }
    const std::vector<Floats> gated = evaluate(graph, *backend, {kGpuBatch}, blocks.given, wanted);
    // As in the test of fusion: a dozen layers of rounding, against the largest gradient.
    double largest = 0;
    for (const Floats& gradient : plain) {
      for (const float value : gradient) largest = std::fmax(largest, std::abs(value));
    }
    for (std::size_t which = 0; which < plain.size(); ++which) {
      ASSERT_THAT(gated[which],
                  ::testing::Pointwise(::testing::FloatNear(1e-4 * largest), plain[which]))
          << "seed " << seed << "\n"
          << to_string(graph);
    }
  }
  EXPECT_GT(halved, 5);
  EXPECT_EQ(forms.size(), 8) << ::testing::PrintToString(forms);
}

}  // namespace
}  // namespace flatout::testing

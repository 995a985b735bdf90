#include "graph/graph.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/update.h"
#include "passes/autodiff.h"
#include "passes/fusion.h"
#include "passes/memory_plan.h"
#include "support/errors.h"

namespace flatout {
namespace {

using testing::error_of;
using ::testing::HasSubstr;

struct SmallGraph : ::testing::Test {
  Graph graph;
  ValueId x = graph.declare("x", {DType::f32, {2, 4, 4, 8}}, Storage::input);
  ValueId weight = graph.declare("w", {DType::f32, {8, 3, 3, 8}}, Storage::state);
  ValueId y = graph.add(Conv({3, 1, 1}), "c", {x, weight})[0];
  ValueId sum = graph.add(Add(), "a", {y, x})[0];
  ValueId z = graph.add(Relu(), "r", {sum})[0];

  std::string verdict() const {
    return error_of<std::runtime_error>([&] { verify(graph); });
  }
};

bool everything(const Signature& /*node*/) { return true; }

TEST_F(SmallGraph, ShapeErrorsNameTheNodeAndBothSides) {
  const ValueId narrow = graph.declare("n", {DType::f32, {5, 3, 3, 4}}, Storage::state);
  EXPECT_EQ(error_of([&] {
              graph.add(Conv({3, 1, 1}), "stage2", {x, narrow});
            }),
            "conv \"stage2\": input [2,4,4,8] has 8 channels, but weight [5,3,3,4] takes 4");
}

TEST_F(SmallGraph, VerifierFindsReadsBeforeWrites) {
  EXPECT_NO_THROW(verify(graph));
  std::swap(graph.nodes[0], graph.nodes[1]);
  EXPECT_THAT(verdict(), HasSubstr("reads \"c\" before it is written"));
}

TEST_F(SmallGraph, VerifierFindsWrongTypesAndSecondWrites) {
  graph.nodes.push_back(graph.nodes.back());
  EXPECT_THAT(verdict(), HasSubstr("a second time"));
  graph.values[z].type.dtype = DType::f16;
  EXPECT_THAT(verdict(), HasSubstr("makes f32[2,4,4,8], but \"r\" is f16[2,4,4,8]"));
}

TEST_F(SmallGraph, VerifierKeepsStateChangesInTheUpdate) {
  const ValueId flag = graph.add(AllFinite(), "f", {z})[0];
  const ValueId totals = graph.declare("t", Totals::type(), Storage::state);
  const ValueId loss = graph.declare("l", {DType::f32, {1}}, Storage::input);
  graph.add(Tally(), "tally", {flag, totals, loss, loss});
  EXPECT_THAT(verdict(), HasSubstr("changes \"t\""));
}

TEST_F(SmallGraph, FusesIntoOneNode) {
  fuse(graph, everything);
  EXPECT_EQ(to_string(graph),
            "compute:\n  %4: f32[2,4,4,8] = conv \"c\"(x, w, _, x) 3x3 stride 1 padding 1 relu\n");
}

TEST_F(SmallGraph, FusesOnlyWhatTheBackEndSupports) {
  fuse(graph, [](const Signature& node) { return !node.inputs.has(Conv::kResidual); });
  EXPECT_EQ(graph.nodes.size(), 3);
}

TEST_F(SmallGraph, KeepsValuesThatOthersNeed) {
  graph.values[y].storage = Storage::output;
  fuse(graph, everything);
  EXPECT_EQ(graph.nodes.size(), 3);
}

TEST_F(SmallGraph, DifferentiatesOnlyTowardsTheVariables) {
  differentiate(graph, z, {weight}, graph.declare("dz", graph.type(z), Storage::input));
  EXPECT_THAT(to_string(graph), HasSubstr("conv_weight_grad"));
  EXPECT_THAT(to_string(graph), ::testing::Not(HasSubstr("conv_data_grad")));
}

TEST(MemoryPlan, ReusesWhatHasDied) {
  EXPECT_EQ(plan_memory({{1024, 0, 1}, {1024, 1, 2}, {1024, 2, 3}, {512, 3, 4}}).bytes, 2048);
}

TEST(MemoryPlan, NeverOverlapsLivingBlocks) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint32_t>& numbers) {
    std::vector<Block> blocks;
    for (const std::uint32_t number : numbers) {
      const int first = static_cast<int>(number % 19);
      blocks.push_back({number % 3001 + 1, first, first + static_cast<int>(number % 7)});
    }
    const MemoryPlan plan = plan_memory(blocks);
    for (std::size_t a = 0; a < blocks.size(); ++a) {
      const std::int64_t end = plan.offsets[a] + blocks[a].bytes;
      RC_ASSERT(plan.offsets[a] % kAlignment == 0 && end <= plan.bytes);
      for (std::size_t b = 0; b < a; ++b) {
        if (blocks[a].last < blocks[b].first || blocks[b].last < blocks[a].first) continue;
        RC_ASSERT(end <= plan.offsets[b] || plan.offsets[b] + blocks[b].bytes <= plan.offsets[a]);
      }
    }
  }));
}

}  // namespace
}  // namespace flatout

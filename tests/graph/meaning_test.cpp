// What ops mean, by known answers: the op cases only show that back ends agree with the reference.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/evaluate.h"
#include "graph/subject.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/local_response_norm.h"
#include "ops/lstm.h"
#include "ops/pool.h"
#include "support/errors.h"

namespace flatout::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

auto near(const Floats& wanted) {
  return ::testing::Pointwise(::testing::FloatNear(1e-6F), wanted);
}

class Meaning : public ::testing::TestWithParam<Subject::Choice> {
 protected:
  template <class OpType>
  Floats apply(const OpType& op, const std::vector<std::pair<Shape, Floats>>& inputs,
               std::uint64_t random_key = 0) {
    Graph graph;
    std::vector<Given> given;
    std::vector<ValueId> values;
    for (const auto& [shape, data] : inputs) {
      values.push_back(graph.declare("x", {DType::f32, shape}, Storage::input));
      given.push_back({values.back(), data});
    }
    const ValueId y = graph.add(op, "tested", values)[0];
    graph.values[y].storage = Storage::output;
    return evaluate(graph, subject_.backend(), {.samples = 1, .random_key = random_key}, given,
                    {y})[0];
  }

 private:
  Subject subject_{GetParam()};
};

TEST_P(Meaning, AveragesCountPaddingButNotOverhang) {
  const std::pair<Shape, Floats> x{{1, 1, 4, 1}, {9, 18, 27, 36}};
  EXPECT_THAT(apply(AveragePool({3, 2, 1, true}), {x}), near({3, 9, 6}));
  EXPECT_THAT(apply(AdaptiveAveragePool(1, 6), {x}), near({9, 13.5, 18, 27, 31.5, 36}));
}

TEST_P(Meaning, FlattenPutsChannelsFirst) {
  EXPECT_THAT(apply(Flatten(), {{{1, 3, 1, 2}, {0, 1, 2, 3, 4, 5}}}),
              ElementsAre(0, 2, 4, 1, 3, 5));
}

TEST_P(Meaning, AnEvenResponseLeansTowardsLowerChannels) {
  EXPECT_THAT(apply(LocalResponseNorm(2, 2, 1, 1), {{{1, 3}, {1, 2, 3}}}),
              near({1.0F / 2, 2.0F / 6, 3.0F / 14}));
}

TEST_P(Meaning, DropoutKeepsItsRateAndVariesWithKeyAndStream) {
  constexpr int kCount = 10000;
  const std::pair<Shape, Floats> ones{{1, kCount}, Floats(kCount, 1)};
  const Floats y = apply(Dropout(0.2F, 0), {ones}, 1);
  const auto dropped = std::count(y.begin(), y.end(), 0.0F);
  EXPECT_NEAR(dropped, 0.2 * kCount, 160);  // four standard deviations
  EXPECT_EQ(std::count(y.begin(), y.end(), 1.25F), kCount - dropped);
  for (const Floats& other :
       {apply(Dropout(0.2F, 0), {ones}, 2), apply(Dropout(0.2F, 1), {ones}, 1)}) {
    const int same =
        std::inner_product(y.begin(), y.end(), other.begin(), 0, std::plus(), std::equal_to());
    EXPECT_NEAR(same, (0.2 * 0.2 + 0.8 * 0.8) * kCount, 190);
  }
  EXPECT_TRUE(apply(Dropout(0, 0), {ones}) == ones.second);
  EXPECT_TRUE(apply(Dropout(1, 0), {ones}) == Floats(kCount));
}

TEST_P(Meaning, NanReachesTheFiniteCheck) {
  EXPECT_THAT(apply(Relu(Clamp::relu6), {{{1, 3}, {NAN, 7, -1}}}), ElementsAre(IsNan(), 6, 0));
  EXPECT_THAT(apply(MaxPool({2, 2}), {{{1, 2, 2, 2}, {1, INFINITY, NAN, -INFINITY, 3, 0, 2, 0}}}),
              ElementsAre(IsNan(), INFINITY));
  EXPECT_THAT(apply(LocalResponseNorm(3, 1, 0.75, 1), {{{1, 3}, {NAN, 1, 0}}}),
              ElementsAre(IsNan(), IsNan(), 0));
  for (int gate = 0; gate < kLstmGates; ++gate) {
    Floats gates(kLstmGates);
    gates[gate] = NAN;
    EXPECT_THAT(apply(Lstm(false), {{{1, 1, 1, 4}, gates}, {{4, 1}, Floats(4)}, {{4}, Floats(4)}}),
                ElementsAre(IsNan()));
  }
}

INSTANTIATE_TEST_SUITE_P(EveryBackend, Meaning, ::testing::ValuesIn(Subject::all()),
                         [](const auto& test) { return test.param.name; });

struct Shapes : ::testing::Test {
  ValueId tensor(const Shape& shape) {
    return graph.declare("t", {DType::f32, shape}, Storage::input);
  }

  Shape lstm(const Shape& x, std::int64_t features, LstmOver over, bool whole_sequence) {
    const LstmWeights weights{tensor({12, 1, 1, features}), tensor({12, 3}), tensor({12}),
                              tensor({12})};
    return graph.type(add_lstm(graph, "l", tensor(x), weights, over, whole_sequence)).shape;
  }

  Graph graph;
};

TEST_F(Shapes, CeilModeDropsAWindowThatStartsInThePadding) {
  EXPECT_THAT((Window{3, 2, 0, true}.pool_over({1, 112, 2, 1})), ElementsAre(1, 56, 1, 1));
  EXPECT_THAT((Window{2, 2, 1, true}.pool_over({1, 5, 4, 1})), ElementsAre(1, 3, 3, 1));
}

TEST_F(Shapes, AnLstmStepsOverPositionsOrRows) {
  EXPECT_THAT(lstm({2, 4, 5, 6}, 6, LstmOver::positions, true), ElementsAre(2, 20, 1, 3));
  EXPECT_THAT(lstm({2, 4, 5, 6}, 30, LstmOver::rows, true), ElementsAre(2, 4, 1, 3));
  EXPECT_THAT(lstm({2, 6}, 6, LstmOver::rows, false), ElementsAre(2, 3));
}

TEST_F(Shapes, ErrorsSayFoundAndWanted) {
  const ValueId x = tensor({2, 4, 4, 6});
  EXPECT_THAT(
      error_of([&] {
        graph.add(Conv(Window(), 4), "c", {x, tensor({8, 1, 1, 1})});
      }),
      HasSubstr("6 channels and there are 8 filters, but both must be multiples of the 4 groups"));
  EXPECT_THAT(error_of([&] {
                graph.add(Concat(), "c", {x, tensor({2, 4, 3, 6})});
              }),
              HasSubstr("input 2 is f32[2,4,3,6], but must match the first, f32[2,4,4,6]"));
  EXPECT_THAT(error_of([&] {
                graph.add(AveragePool({3, 1, 2}), "p", {x});
              }),
              HasSubstr("padding 2, but its padding may be 1 at most"));
}

}  // namespace
}  // namespace flatout::testing

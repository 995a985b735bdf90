#include <gmock/gmock.h>
#include <cmath>

#include "graph/evaluate.h"
#include "graph/subject.h"
#include "ops/batch_norm.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/pool.h"
#include "passes/autodiff.h"
#include "support/errors.h"

namespace flatout::testing {
namespace {

using ::testing::ElementsAre;

// Three clips of two frames, each of one pixel, of which two clips are filled.
TEST(Rows, AreCountedByEachValueWhenSamplesHaveSeveralFrames) {
  for (const Subject::Choice& choice : Subject::all()) {
    Subject subject(choice);
    Graph graph{.samples = 3};
    const ValueId frames = graph.declare("frames", {DType::f32, {6, 1, 1, 1}}, Storage::input);
    const ValueId frame_sum = graph.add(ChannelSum(), "frame sum", {frames})[0];
    const ValueId clips = graph.add(Reshape({3, 2, 1, 1}), "clips", {frames})[0];
    const ValueId means = graph.add(GlobalAveragePool(), "means", {clips})[0];
    const ValueId clip_sum = graph.add(ChannelSum(), "clip sum", {means})[0];
    graph.values[frame_sum].storage = graph.values[clip_sum].storage = Storage::output;
    EXPECT_THAT(rows_per_sample(graph), ElementsAre(2, 0, 1, 1, 0));
    EXPECT_THAT(evaluate(graph, subject.backend(), {2}, {{frames, {1, 2, 4, 8, NAN, NAN}}},
                         {frame_sum, clip_sum}),
                ElementsAre(Floats{15}, Floats{7.5}))
        << choice.name;
  }
}

TEST(Autodiff, RefusesAGradientForALaterOutput) {
  Graph graph;
  const ValueId x = graph.declare("x", {DType::f32, {2, 3}}, Storage::state);
  const ValueId seed = graph.declare("seed", {DType::f32, {3}}, Storage::input);
  const ValueId variance = graph.add(Moments(), "moments", {x})[Moments::kVariance];
  const ValueId result = graph.add(Relu(), "result", {variance})[0];
  EXPECT_THAT(error_of<std::runtime_error>([&] { differentiate(graph, result, {x}, seed); }),
              ::testing::HasSubstr("output 1 of moments"));
}

}  // namespace
}  // namespace flatout::testing

// What a GPU's speed depends on, and can be counted without one.

#include <fmt/core.h>

#include "base/files.h"
#include "cuda/emulated.h"
#include "ops/conv.h"
#include "runtime/state.h"

namespace flatout::testing {
namespace {

using ::testing::HasSubstr;

ModelSpec built_in(const std::string& name, int side, int classes) {
  Preprocessing input = imagenet_preprocessing();
  input.height = input.width = side;
  return {*std::ranges::find(built_in_networks(), name, &Architecture::name), input,
          numbered_classes(classes)};
}

// A call of cuDNN or cuBLAS counts as one launch. Bytes are those of the tensors that each launch
// reads and writes. With the knob "dry", the doubles run no kernel and touch no memory.
TEST_F(Emulated, PlanningOfResNet50KeepsToItsLaunchesAndBytes) {
  turn("dry,capability=90,processors=132,megabytes=80000");
  Device device(gpu("bf16"), silent);
  Backend& backend = device.backend();
  Program program(
      build_step_graph(built_in("resnet50", 224, 1000), 256, {}, device.target()).forward.graph,
      backend);
  const State state(backend, program.graph());
  program.bind(state, backend.allocate(program.arena_bytes()));
  program.set_step({256});
  const auto launches_of_a_step = [&] {
    const std::int64_t before = count("work on streams");
    program.run(Phase::compute);
    program.run(Phase::update);
    return count("work on streams") - before;
  };
  launches_of_a_step();
  const std::int64_t captured = launches_of_a_step() - 2;
  EXPECT_EQ(launches_of_a_step(), 2) << "for the two graphs";

  std::map<std::string, double> by_op;
  double gigabytes = 0;
  for (const Phase phase : {Phase::compute, Phase::update}) {
    for (const LaunchTime& launch : program.launches(phase)) {
      by_op[launch.op] += launch.bytes / 1e9;
      gigabytes += launch.bytes / 1e9;
    }
  }
  fmt::print("ResNet-50: {} launches and {:.2f} GB a step, in {:.2f} GB of memory\n", captured,
             gigabytes, static_cast<double>(program.arena_bytes()) / 1e9);
  EXPECT_GE(captured, std::ssize(program.graph().nodes));
  EXPECT_LE(captured, 500);
  EXPECT_LE(gigabytes, 85) << ::testing::PrintToString(by_op);
  EXPECT_THAT(device.fallbacks(), ::testing::IsEmpty());
}

struct Engines : Emulated {
  // The line that the cache gets for one convolution.
  std::string timed(const std::string& knobs, const Conv& conv, const Shape& x,
                    std::int64_t filters) {
    turn("dry,capability=90," + knobs);
    std::filesystem::remove_all(folder.path() / "cache");
    Device device(gpu("bf16"), silent);
    Graph graph;
    const Shape weight{filters, conv.window.size, conv.window.size, x[3] / conv.groups};
    graph.add(conv, "layer",
              {graph.declare("x", {DType::bf16, x}, Storage::input),
               graph.declare("weight", {DType::bf16, weight}, Storage::input)});
    Program program(graph, device.backend());
    program.bind(State(device.backend(), graph), device.backend().allocate(program.arena_bytes()));
    program.run(Phase::compute);
    return read_file(*std::filesystem::directory_iterator(folder.path() / "cache/flatout/cudnn"),
                     1 << 20);
  }
};

TEST_F(Engines, ThatNeedMoreWorkspaceThanTheFirstAreTimedToo) {
  const auto count_timed = [&](const char* knobs) {
    const std::int64_t before = count("convolutions");
    timed(knobs, Conv({3, 1, 1}), {2, 14, 14, 64}, 64);
    return (count("convolutions") - before - 1) / 3;
  };
  EXPECT_EQ(count_timed("growing_workspace"), 8);
}

TEST_F(Engines, PlanningCompilesOneForALargeDepthwiseLayerOnly) {
  if (dlopen(FLATOUT_STUB_DRIVER, RTLD_NOW | RTLD_GLOBAL) == nullptr)
    GTEST_SKIP() << "this toolkit has no stub of the driver";
  const Conv depthwise({3, 1, 1}, 144);
  EXPECT_THAT(timed("stub_driver", depthwise, {32, 56, 56, 144}, 144),
              ::testing::ContainsRegex("of: engine [0-9]+ .compiled. [0-9]+ us"));
  EXPECT_THAT(timed("stub_driver", depthwise, {1, 56, 56, 144}, 144), Not(HasSubstr("compiled")));
}

TEST_F(Emulated, TheStemIsAConvolutionOfSixteenChannelsWithoutStride) {
  Device device(gpu("bf16"), silent);
  const ModelSpec spec = built_in("resnet18", 224, 10);
  for (const Graph& graph : {build_step_graph(spec, 2, {}, device.target()).forward.graph,
                             build_inference_graph(spec, 2, device.target()).graph}) {
    const Node& stem = *std::ranges::find_if(graph.nodes, &Node::as<Conv>);
    EXPECT_EQ(graph.type(stem.inputs[Conv::kX]).shape, (Shape{2, 115, 115, 16}));
    EXPECT_EQ(stem.as<Conv>()->window, (Window{4, 1, 0}));
  }
}

}  // namespace
}  // namespace flatout::testing

// The real cuDNN must have an engine for every convolution of every built-in network.

#include <set>

#include "cuda/emulated.h"
#include "ops/conv.h"

namespace flatout::testing {
namespace {

struct Planning : Emulated, ::testing::WithParamInterface<int> {};

TEST_P(Planning, FindsAnEngineForEveryConvolution) {
  turn("megabytes=16000,capability=" + std::to_string(GetParam()));
  Device device(gpu(), silent);
  const std::int64_t before = count("plans");
  for (const Precision precision : device.backend().precisions()) {
    device.use_precision(std::string(name_of(precision)));
    for (const ArchitecturePtr& network : built_in_networks()) {
      Preprocessing input = imagenet_preprocessing();
      input.height = input.width = network->photo_size;
      const ModelSpec spec{network, input, numbered_classes(10)};
      for (const Graph& graph : {build_step_graph(spec, 32, {}, device.target()).forward.graph,
                                 build_inference_graph(spec, 32, device.target()).graph}) {
        EXPECT_NO_THROW(Program(graph, device.backend()))
            << network->name << " in " << name_of(precision);
      }
    }
  }
  EXPECT_GT(count("plans") - before, 800);
  EXPECT_THAT(device.fallbacks(), ::testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(EveryCard, Planning, ::testing::Values(75, 80, 86, 89, 90, 100, 120));

}  // namespace
}  // namespace flatout::testing

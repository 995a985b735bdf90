// Whole steps of whole networks.

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>

#include "base/random.h"
#include "engine/classifier.h"
#include "engine/classify.h"
#include "engine/learner.h"
#include "engine/self_test.h"
#include "options/layer_choice.h"
#include "passes/recompute.h"

namespace {
std::atomic<std::int64_t> allocations = 0;
}  // namespace

#ifndef __SANITIZE_ADDRESS__  // which brings its own
void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace flatout {
namespace {

constexpr int kBatch = 6;
constexpr int kClasses = 3;

struct Training : ::testing::Test {
  Observer silent;
  Model model{{small_residual_network(), imagenet_preprocessing(), numbered_classes(kClasses)}};
  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(kBatch * 13 * 11 * 3);
  std::vector<std::int32_t> labels{0, 1, 2, 2, 1, 0};
  std::vector<float> shares = std::vector<float>(kBatch);
  Batch batch{kBatch, pixels.data(), labels.data(), labels.data(), shares.data()};

  StepSettings settings{.weight_decay = 0.01, .loss = {0.1F}};

  Training() {
    model.spec.preprocessing.height = 13;
    model.spec.preprocessing.width = 11;
    initialize_missing(model, 1);
    Random random("pixels", {});
    for (std::uint8_t& pixel : pixels) pixel = static_cast<std::uint8_t>(random.bits());
  }

  std::unique_ptr<Learner> start(Device& device, int capacity = kBatch) const {
    auto learner = std::make_unique<Learner>(
        build_step_graph(model.spec, capacity, settings, device.target()), device.backend());
    learner->start({model.weights}, device.backend().allocate(learner->program().arena_bytes()));
    return learner;
  }

  Weights trained(const ComputeOptions& options, int capacity = kBatch) {
    Device device(options, silent);
    const auto learner = start(device, capacity);
    for (int step = 0; step < 3; ++step) learner->step(batch, 0.05);
    return learner->weights();
  }

  std::vector<float> logits(const ComputeOptions& options) {
    Device device(options, silent);
    Classifier classifier(model.spec, kBatch + 1, device);
    classifier.start(model.weights);
    classifier.logits(batch);  // a second run shows that the prepared weights survive the first
    const std::span<const float> result = classifier.logits(batch);
    return {result.begin(), result.end()};
  }
};

// Weights are near 1 at most, and three steps add a few roundings of 6e-8 for each layer.
void expect_near(const Weights& found, const Weights& wanted, float tolerance = 3e-6F) {
  for (const auto& [name, tensor] : wanted) {
    EXPECT_THAT(found.at(name).values,
                ::testing::Pointwise(::testing::FloatNear(tolerance), tensor.values))
        << name;
  }
}

TEST_F(Training, GivesTheSameWeightsWithAndWithoutFusionOnEachBackEnd) {
  const Weights wanted = trained({.device = "reference", .fusion = false});
  EXPECT_NE(wanted.at("stem.weight").values, model.weights.at("stem.weight").values);
  expect_near(trained({.device = "reference"}), wanted);
  expect_near(trained({.threads = 3, .fusion = false}), wanted);
  expect_near(trained({.threads = 3}), wanted);
}

TEST_F(Training, FoldsBatchNormWithoutChangingLogits) {
  model.weights = trained({});
  const std::vector<float> wanted = logits({.device = "reference", .fusion = false});
  for (const bool fusion : {true, false}) {
    EXPECT_THAT(logits({.fusion = fusion}),
                ::testing::Pointwise(::testing::FloatNear(3e-6F), wanted));
  }
}

TEST_F(Training, KeepsPaddingOutOfAShortBatch) { expect_near(trained({}, 16), trained({})); }

struct WideLayers : Training {
  WideLayers() {
    model = {{find_built_in("mlp"), model.spec.preprocessing, model.spec.classes}};
    initialize_missing(model, 1);
  }
};

TEST_F(WideLayers, AreUpdatedFromTheirFactorsAsFromTheirGradients) {
  Device device({}, silent);
  EXPECT_THAT(to_string(start(device)->program().graph()), ::testing::HasSubstr("optimize_linear"));
  for (const auto method : {Optimize::Method::nesterov, Optimize::Method::adamw}) {
    settings.optimizer.method = method;
    settings.forms_every_gradient = false;
    const Weights factored = trained({.threads = 3}, 16);
    settings.forms_every_gradient = true;
    expect_near(factored, trained({.threads = 3}, 16), 0);
  }
}

TEST_F(WideLayers, SkipAStepWhoseFactorsAreFiniteButWhoseGradientIsNot) {
  // The first layer's gradient overflows, while the outputs and the loss stay finite.
  model.spec.preprocessing.deviation.assign(3, 1e-25F);
  for (float& weight : model.weights.at("fc1.weight").values) weight *= 1e-30F;
  for (float& weight : model.weights.at("fc2.weight").values) weight *= 1e20F;
  Device device({}, silent);
  const auto learner = start(device);
  learner->step(batch, 0.05);
  EXPECT_EQ(learner->totals().skipped_steps, 1);
  expect_near(learner->weights(), model.weights, 0);
}

TEST_F(Training, RepeatsBitForBit) {
  const Weights first = trained({.threads = 4});
  for (int again = 0; again < 5; ++again) expect_near(trained({.threads = 4}), first, 0);
}

struct RealNetworks : Training, ::testing::WithParamInterface<const char*> {
  RealNetworks() {
    constexpr int kSide = 33;
    model = {{find_built_in(GetParam()), imagenet_preprocessing(), numbered_classes(kClasses)}};
    model.spec.preprocessing.height = model.spec.preprocessing.width = kSide;
    initialize_missing(model, 1);
    pixels.resize(kBatch * kSide * kSide * 3);
    for (std::size_t i = 0; i < pixels.size(); ++i)
      pixels[i] = static_cast<std::uint8_t>(i * i / 7);
    batch.pixels = pixels.data();
  }
};

TEST_P(RealNetworks, RecomputeWithoutChangingABit) {
  Device device({}, silent);
  std::vector<std::size_t> nodes;
  Weights wanted;
  for (const int level : {0, 2, kMostRecomputation}) {
    settings.recomputation = level;
    const auto learner = start(device);
    learner->step(batch, 0.05);
    nodes.push_back(learner->program().graph().nodes.size());
    if (level == 0) wanted = learner->weights();
    for (const auto& [name, tensor] : learner->weights())
      ASSERT_TRUE(tensor.values == wanted.at(name).values) << name << " at level " << level;
  }
  EXPECT_LT(nodes[0], std::min(nodes[1], nodes[2]));
}

TEST_P(RealNetworks, GiveTheSameLogitsInTiles) {
  Device device({.threads = 4, .winograd = false}, silent);
  batch.size = 5;  // in lanes, one tile is left over for all threads to share
  std::vector<std::vector<float>> found;
  for (const auto& [cache_bytes, lanes] : {std::pair(0, 1), {250'000, 1}, {250'000, 4}}) {
    Target target = device.target();
    target.cache_bytes = cache_bytes;
    target.lanes = lanes;
    Classifier classifier(build_inference_graph(model.spec, 12, target), device);
    EXPECT_EQ(to_string(classifier.program().graph()).find("put_rows") != std::string::npos,
              cache_bytes > 0);
    classifier.start(model.weights);
    const std::span<const float> result = classifier.logits(batch);
    found.emplace_back(result.begin(), result.end());
  }
  EXPECT_EQ(found[0], found[1]);
  EXPECT_EQ(found[0], found[2]);
}

INSTANTIATE_TEST_SUITE_P(Some, RealNetworks, ::testing::Values("googlenet-lstm", "mobilenet_v2"));

TEST_F(Training, GivesEachLayerItsRateFactor) {
  settings.rate_factors = {{"fc", 0}};
  const Weights weights = trained({});
  EXPECT_EQ(weights.at("fc.weight").values, model.weights.at("fc.weight").values);
  EXPECT_NE(weights.at("hidden.bias").values, model.weights.at("hidden.bias").values);
}

TEST_F(Training, RunsNoBackwardPassForFrozenLayers) {
  settings.frozen = frozen_layers(model.spec.layers(), "..mean");
  Device device({}, silent);
  const std::string step = to_string(start(device)->program().graph());
  for (const char* op : {"conv_data_grad", "conv_weight_grad", "= batch_norm", "moments"}) {
    EXPECT_EQ(step.find(op), std::string::npos) << op;
  }
  for (const auto& [name, tensor] : trained({})) {
    const bool in_head = name.starts_with("fc") || name.starts_with("hidden");
    EXPECT_EQ(tensor.values != model.weights.at(name).values, in_head) << name;
  }
}

TEST_F(Training, PassesGradientsThroughFrozenLayers) {
  settings.frozen = frozen_layers(model.spec.layers(), "stem.bn,a,down.bn");
  expect_near(trained({.threads = 3}), trained({.device = "reference", .fusion = false}));
}

TEST_F(Training, AccumulatesUnevenPartsToTheWholeBatch) {
  settings.frozen = frozen_layers(model.spec.layers(), "*.bn");  // which would see only their part
  batch.size = 5;
  const Weights whole = trained({});
  settings.accumulates = true;
  expect_near(trained({}, 2), whole);
}

TEST_F(Training, LeavesNoTraceOfAnAbandonedStep) {
  settings.accumulates = true;
  Device device({}, silent);
  const auto learner = start(device, 2);
  for (int step = 0; step < 3; ++step) {
    EXPECT_THROW(learner->step(batch, 0.05, 0, [](int) { throw Interrupted(); }), Interrupted);
    learner->step(batch, 0.05);
  }
  expect_near(learner->weights(), trained({}, 2), 0);
}

TEST_F(Training, SkipsANonFiniteStepWhole) {
  for (const int rows : {kBatch, 2}) {
    if (rows < kBatch) {
      settings.accumulates = true;
      settings.average_decay = 0.9;
      settings.optimizer.method = Optimize::Method::adam;
      settings.optimizer.largest_norm = 1;
    }
    Device device({}, silent);
    const auto learner = start(device, rows);
    for (int step = 0; step < 3; ++step) {
      shares[2] = NAN;
      learner->step(batch, 0.05);
      shares[2] = 0;
      learner->step(batch, 0.05);
    }
    EXPECT_EQ(learner->totals().skipped_steps, 3);
    expect_near(learner->weights(), trained({}, rows), 0);
  }
}

TEST_F(Training, SkipsAnOverflowWholeAndHalvesTheScale) {
  settings.optimizer.method = Optimize::Method::adamw;
  Device device({.precision = "fp16"}, silent);
  Learner learner(build_step_graph(model.spec, kBatch, settings, device.target()),
                  device.backend());
  Snapshot start{model.weights};
  start.tensors[kLossScaleName] = {{2}, {0x1p30F, 7}};
  learner.start(start, device.backend().allocate(learner.program().arena_bytes()));
  const Snapshot before = learner.snapshot();
  learner.step(batch, 0.05);
  Snapshot after = learner.snapshot();
  EXPECT_THAT(after.tensors.extract(kLossScaleName).mapped().values,
              ::testing::ElementsAre(0x1p29F, 0));
  expect_near(before.tensors, after.tensors, 0);
  EXPECT_EQ(after.totals.applied_steps, 0);
  EXPECT_EQ(after.totals.skipped_in_a_row, 0) << "an overflow is no sign of divergence";
  for (int step = 0; step < 20; ++step) learner.step(batch, 0.05);
  EXPECT_GT(learner.totals().applied_steps, 0);
}

TEST_F(Training, CastsFrozenWeightsOnceAndKeepsMastersInFp32) {
  settings.frozen = frozen_layers(model.spec.layers(), "..mean");
  Device device({.precision = "fp16"}, silent);
  const Graph graph = start(device)->program().graph();
  int prepared = 0;
  for (const Node& node : graph.nodes)
    prepared += node.phase == Phase::prepare && node.op->name() == "cast";
  EXPECT_EQ(prepared, 4);
  for (const Value& value : graph.values)
    EXPECT_FALSE(value.storage == Storage::state && is_half(value.type.dtype));
}

TEST_F(Training, AllocatesNothingInAStep) {
  Device device({.threads = 2}, silent);
  const auto learner = start(device);
  if (allocations == 0) GTEST_SKIP() << "allocations are not counted under ASan";
  const std::int64_t before = allocations;
  learner->step(batch, 0.05);
  EXPECT_EQ(allocations, before);
}

TEST_F(Training, LeavesNoLooseElementwiseOpsInAResNet) {
  Device device({}, silent);
  const ModelSpec spec{find_built_in("resnet50"), imagenet_preprocessing(), numbered_classes(10)};
  const std::string step = to_string(build_step_graph(spec, 2, {}, device.target()).forward.graph);
  for (const char* op : {"= relu ", "= add ", "= moments ", "= relu_grad "}) {
    EXPECT_EQ(step.find(op), std::string::npos) << op;
  }
  const std::string inference = to_string(build_inference_graph(spec, 2, device.target()).graph);
  for (const char* op : {"= relu ", "= add ", "= batch_norm "}) {
    EXPECT_EQ(inference.find(op), std::string::npos) << op;
  }
}

TEST(Scores, CountNanAndLaterTiesAsWrong) {
  Scores scores(2);
  scores.add(Scores::judge(0, 0, std::vector{1.0F, 1.0F}));
  scores.add(Scores::judge(1, 1, std::vector{1.0F, 1.0F}));
  scores.add(Scores::judge(2, 1, std::vector<float>{0, NAN}));
  EXPECT_EQ(scores.top1().correct, 1);
  EXPECT_EQ(scores.top5().correct, 2);
  EXPECT_EQ(scores.per_class()[1].samples, 2);
  EXPECT_EQ(scores.confusion().size(), 3);
  EXPECT_THAT(scores.mistakes(), ::testing::ElementsAre(::testing::FieldsAre(
                                     1, 1, 0, ::testing::DoubleEq(0.5), ::testing::_)));
}

}  // namespace
}  // namespace flatout

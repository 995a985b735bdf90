// The back end's own kernels and host code, on the emulator and the doubles.

#include <filesystem>
#include "base/random.h"
#include "cuda/emulated.h"
#include "engine/classifier.h"
#include "engine/learner.h"
#include "engine/self_test.h"
#include "support/errors.h"

namespace flatout::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> failures_of(const SelfTestResult& result) {
  std::vector<std::string> failures;
  for (const SelfTestRow& row : result.rows) {
    if (!row.failure.empty()) failures.push_back(row.precision + ' ' + row.failure);
  }
  return failures;
}

struct Kernels : Emulated, ::testing::WithParamInterface<std::tuple<const char*, const char*>> {};

TEST_P(Kernels, PassTheOpSuiteAndTrainLikeTheReference) {
  turn(std::get<1>(GetParam()));
  const SelfTestResult result = self_test(gpu(std::get<0>(GetParam())), false, silent);
  EXPECT_THAT(failures_of(result), IsEmpty());
  EXPECT_GT(result.rows.size(), 25);
  EXPECT_THAT(result.fallbacks, IsEmpty());
  const auto row = [&](const char* name) {
    const auto found = std::ranges::find(result.rows, name, &SelfTestRow::name);
    return found != result.rows.end() ? *found : SelfTestRow();
  };
  EXPECT_EQ(row("decoded JPEGs").cases, 112);
  EXPECT_EQ(row("cached and cropped images").cases, 112);
  if (std::get<0>(GetParam()) != std::string("tf32")) return;
  for (const char* name : {"conv", "conv_data_grad", "conv_weight_grad", "linear"})
    EXPECT_GT(row(name).worst_error, 0.02) << "the doubles do not round " << name;
}

INSTANTIATE_TEST_SUITE_P(InBothThreadOrders, Kernels,
                         ::testing::Combine(::testing::Values("fp32", "fp16", "bf16"),
                                            ::testing::Values("processors=2",
                                                              "descending,processors=40")));

INSTANTIATE_TEST_SUITE_P(InBothRoundings, Kernels,
                         ::testing::Values(std::tuple("tf32", ""),
                                           std::tuple("tf32", "tf32_rounds")));

TEST_F(Emulated, WrongPixelsFromNvjpegStopTheFirstUse) {
  unsetenv("FLATOUT_SELFTEST");
  turn("swapped_colours");
  EXPECT_THAT(error_of<std::runtime_error>([&] { Device(gpu(), silent); }),
              ::testing::AllOf(HasSubstr("decoded JPEGs"), HasSubstr("--gpu-decode 0")));
}

TEST_F(Emulated, AMissingBarrierFailsTheSelfTestWhichStopsTheFirstUse) {
  unsetenv("FLATOUT_SELFTEST");
  turn("no_barriers");
  EXPECT_THAT(error_of<std::runtime_error>([&] { Device(gpu(), silent); }),
              HasSubstr("does not compute correctly"));
  turn("");
  const Device first(gpu(), silent);
  const std::int64_t launches = count("kernel launches");
  const Device second(gpu(), silent);
  EXPECT_EQ(count("kernel launches"), launches) << "a card is tested once";
}

// Its batches are large enough for the copy stream, and each is different.
struct Steps : Emulated {
  static constexpr int kRows = 12;
  static constexpr int kSide = 31;
  Model model{{small_residual_network(), imagenet_preprocessing(), numbered_classes(3)}};
  StepSettings settings{.weight_decay = 0.01, .loss = {0.1F}};
  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(kRows * kSide * kSide * 3);
  std::vector<std::int32_t> labels = std::vector<std::int32_t>(kRows);
  std::vector<float> shares = std::vector<float>(kRows);
  std::vector<std::string> fallbacks;

  Steps() {
    model.spec.preprocessing.height = model.spec.preprocessing.width = kSide;
    initialize_missing(model, 1);
  }

  Batch batch(std::uint64_t step) {
    Random random("batch", {step});
    for (std::uint8_t& pixel : pixels) pixel = static_cast<std::uint8_t>(random.bits());
    for (std::int32_t& label : labels) label = static_cast<std::int32_t>(random.below(3));
    return {step == 4 ? kRows - 1 : kRows, pixels.data(), labels.data(), labels.data(),
            shares.data()};
  }

  Learner start(Device& device, int rows = kRows) {
    Learner learner(build_step_graph(model.spec, rows, settings, device.target()),
                    device.backend());
    learner.start({model.weights}, device.backend().allocate(learner.program().arena_bytes()));
    return learner;
  }

  // The weights after some steps, and then the logits.
  std::vector<float> outcome(const ComputeOptions& options, int rows = kRows) {
    Device device(options, silent);
    Learner learner = start(device, rows);
    for (int step = 0; step < 7; ++step) learner.step(batch(step), 0.01 * (step + 1), step);
    const Weights weights = learner.weights();
    std::vector<float> all;
    for (const auto& [name, tensor] : weights)
      all.insert(all.end(), tensor.values.begin(), tensor.values.end());
    Classifier classifier(model.spec, kRows, device);
    classifier.start(weights);
    for (int step = 0; step < 3; ++step)
      std::ranges::copy(classifier.logits(batch(step)), std::back_inserter(all));
    fallbacks = device.fallbacks();
    return all;
  }

  // Values are near 1, and each of seven steps adds some roundings of 6e-8 for each layer.
  auto like_the_cpu(int rows = kRows) {
    return ::testing::Pointwise(::testing::FloatNear(2e-5F), outcome({.device = "cpu"}, rows));
  }
};

TEST_F(Steps, MatchTheCpuWhetherStreamsRunLateOrEarly) {
  const auto matcher = like_the_cpu();
  for (const char* knobs : {"", "eager"}) {
    turn(knobs);
    EXPECT_THAT(outcome(gpu()), matcher);
    EXPECT_THAT(fallbacks, IsEmpty());
  }
}

TEST_F(Steps, MatchTheCpuInPartsWithClippingAndAveraging) {
  settings.accumulates = true;
  settings.average_decay = 0.9;
  settings.optimizer.largest_norm = 0.5;
  EXPECT_THAT(outcome(gpu(), 5), like_the_cpu(5));
}

TEST_F(Steps, GoWrongWithoutEitherKindOfEventWait) {
  const auto matcher = like_the_cpu();
  for (const char* knobs : {"no_stream_waits", "no_host_waits"}) {
    turn(knobs);
    EXPECT_THAT(outcome(gpu()), ::testing::Not(matcher)) << knobs;
  }
}

TEST_F(Steps, AreTwoGraphLaunchesAndNeverWaitForTheDevice) {
  Device device(gpu("fp16"), silent);
  Learner learner = start(device);
  for (int step = 0; step < 12; ++step) learner.step(batch(step % 6), 0.01);
  const auto counts = [] {
    return std::array{count("graph launches"), count("kernel launches"), count("convolutions"),
                      count("allocations"), count("waits for an idle device")};
  };
  auto wanted = counts();
  wanted[0] += 2 * 5;
  for (int step = 0; step < 5; ++step) {
    learner.step(batch(step), 0.01);
    const Totals totals = learner.recent_totals();
    EXPECT_EQ(totals.applied_steps + totals.skipped_steps, 12 + step) << "they are one step late";
  }
  EXPECT_EQ(counts(), wanted);
  learner.totals();
  EXPECT_EQ(count("waits for an idle device"), wanted[4] + 1) << "a wait would be seen";
}

TEST_F(Steps, SkipAnOverflowOnTheDevice) {
  Device device(gpu("fp16"), silent);
  Learner learner(build_step_graph(model.spec, kRows, settings, device.target()), device.backend());
  Snapshot first{model.weights};
  first.tensors[kLossScaleName] = {{2}, {0x1p35F, 0}};
  learner.start(first, device.backend().allocate(learner.program().arena_bytes()));
  for (int step = 0; step < 3; ++step) learner.step(batch(step), 0.1);
  EXPECT_THAT(learner.snapshot().tensors.at(kLossScaleName).values, ElementsAre(0x1p32F, 0));
  for (const auto& [name, tensor] : learner.weights())
    EXPECT_EQ(tensor.values, model.weights.at(name).values) << name;
}

TEST_F(Steps, AnnounceEachFallbackAndStayRight) {
  const auto matcher = like_the_cpu();
  for (const auto& [knobs, words] : {std::pair("no_capture", "not as a CUDA graph"),
                                     {"no_fused_plans", "apart from their bias"},
                                     {"no_fused_runs", "apart from their bias"}}) {
    std::filesystem::remove_all(folder.path() / "cache");
    turn(knobs);
    EXPECT_THAT(outcome(gpu()), matcher) << knobs;
    EXPECT_THAT(fallbacks, ElementsAre(HasSubstr(words)));
  }
}

TEST_F(Steps, TimeTheEnginesOnlyInTheFirstRun) {
  const auto executions = [&] {
    const std::int64_t before = count("convolutions");
    Device device(gpu(), silent);
    start(device).step(batch(0), 0.01);
    return count("convolutions") - before;
  };
  EXPECT_GT(executions(), 50);
  EXPECT_EQ(executions(), 11);
}

TEST_F(Emulated, SaysWhyThereIsNoGpuAndNeverRunsOnTheCpuInstead) {
  struct Listener : Observer {
    std::string heard;
    void note(const std::string& message) override { heard += message; }
    void warning(const std::string& message) override { heard += message; }
  };
  for (const auto& [knobs, cause] : {std::pair("driver=0", "no NVIDIA driver"),
                                     {"driver=11040", "driver is too old"},
                                     {"cards=0", "no card"},
                                     {"capability=52", "card is too old"}}) {
    turn(knobs);
    EXPECT_THAT(error_of([&] { Device(gpu(), silent); }), HasSubstr(cause));
    Listener listener;
    EXPECT_EQ(Device({}, listener).options().device, "cpu");
    // The cause is worth a word only on a machine that really has a card.
    EXPECT_EQ(listener.heard.find(cause) != std::string::npos,
              std::filesystem::exists("/dev/nvidiactl"));
  }
}

TEST_F(Emulated, TakesTheFastestPrecisionThatTheCardHas) {
  EXPECT_EQ(Device({}, silent).options().precision, "bf16");
  turn("capability=75");
  EXPECT_EQ(Device({}, silent).options().precision, "fp16");
  EXPECT_THAT(error_of([&] { Device(gpu("bf16"), silent); }), HasSubstr("only fp16 and fp32"));
}

}  // namespace
}  // namespace flatout::testing

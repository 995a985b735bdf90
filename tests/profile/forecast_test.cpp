// The doctor's reasoning, on given timings.

#include "profile/forecast.h"

#include <gmock/gmock.h>

#include "profile/remedy.h"
#include "train/slowness.h"

namespace flatout {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// 1,000 img/s of compute, on a GPU, and nothing else that takes time.
Workload on_a_gpu() {
  return {
      .train_images = 10'000, .epochs = 10, .batch = 100, .shares_cores = false, .compute = 0.1};
}

double rate(const Workload& work) { return forecast(work).images_per_second(); }

TEST(Forecast, BlamesTheSlowestOfTheStagesThatOverlap) {
  const std::vector<std::pair<Cause, std::function<void(Workload&)>>> cases{
      {Cause::fetch, [](Workload& work) { work.train.fetch_cold = work.train.fetch_warm = 0.004; }},
      {Cause::decode, [](Workload& work) { work.train.miss = 0.004; }},
      {Cause::transfer, [](Workload& work) { work.transfer = 0.004; }},
      {Cause::compute, [](Workload& work) { work.compute = 0.4; }},
      {Cause::overhead, [](Workload& work) { work.overhead = 0.3; }},
      {Cause::communication, [](Workload& work) { work.communication = 0.3; }},
      {Cause::validation, [](Workload& work) { work.per_validation = 30; }}};
  for (const auto& [cause, slow_down] : cases) {
    Workload work = on_a_gpu();
    slow_down(work);
    EXPECT_EQ(forecast(work).bottleneck(), cause);
    EXPECT_NEAR(rate(work), 250, 1e-6) << kCauseNames[static_cast<int>(cause)];
  }
}

TEST(Forecast, AddsLoadingToComputeOnlyWhereTheyShareCores) {
  Workload work = on_a_gpu();
  work.train.miss = 0.0005;
  EXPECT_NEAR(rate(work), 1000, 1e-6);
  work.shares_cores = true;
  EXPECT_NEAR(rate(work), 1 / 0.0015, 1e-6);
  const Forecast run = forecast(work);
  EXPECT_NEAR(run.device_seconds / run.total(), 2.0 / 3, 1e-9);
}

TEST(Forecast, CountsSmallerEarlyImages) {
  Workload work = on_a_gpu();
  work.growing = 0.5;
  EXPECT_NEAR(rate(work), 2000, 1e-6);
}

TEST(Outlook, SpansTheDoubtAndTheStagesThatMayBeLeftOut) {
  Workload slower = on_a_gpu();
  slower.compute = 0.3;
  const Outlook outlook = outlook_of({{on_a_gpu(), "first"}, {slower, "second", false}}, 0.25);
  EXPECT_NEAR(outlook.minutes, 400.0 / 60, 1e-9);
  EXPECT_NEAR(outlook.minutes_range.least, 80.0 / 60, 1e-9);
  EXPECT_NEAR(outlook.minutes_range.most, 500.0 / 60, 1e-9);
  EXPECT_NEAR(outlook.images_per_second_range.least, 400, 1e-6);
  EXPECT_NEAR(outlook.images_per_second_range.most, 1250, 1e-6);
}

TEST(Outlook, EndsAtTheTimeLimit) {
  Workload work = on_a_gpu();
  work.time_limit = 30;
  EXPECT_NEAR(outlook_of({{work}}, 0.1).minutes_range.most, 0.5, 1e-9);
}

TEST(Remedies, RankTheSameModelFirstAndDistrustAGainWithinTheDoubt) {
  const auto faster = [](const char* flag, double gain, bool changes_model) {
    return Remedy{{.flags = {flag}, .changes_model = changes_model}, "", {[gain](Workload& work) {
                    work.compute /= gain;
                  }}};
  };
  const auto helpful = [&](double doubt) {
    std::vector<Remedy> remedies{faster("slight", 1.2, false), faster("other model", 9, true),
                                 faster("none", 1, false), faster("large", 2, false)};
    rank_remedies(remedies, {{on_a_gpu()}}, doubt);
    std::vector<std::string> flags;
    for (const Remedy& remedy : remedies)
      flags.push_back(remedy.advice.helps ? remedy.advice.flags[0] : "-");
    return flags;
  };
  EXPECT_THAT(helpful(0.05), ElementsAre("large", "slight", "other model", "-"));
  EXPECT_THAT(helpful(0.5), ElementsAre("large", "other model", "-", "-"));
}

TEST(Forecast, FillsTheCacheFirstAndThenHitsOnlyItsShare) {
  Workload work = on_a_gpu();
  work.train = {.miss = 0.01, .hit = 0.002, .hit_share = 0.5};
  EXPECT_NEAR(forecast(work, 10'000).images_per_second(), 100, 1e-6);
  EXPECT_NEAR(forecast(work).total(), 100 + 9 * 60, 1e-6);
}

TEST(Forecast, ReadsASetLargerThanMemoryColdInEveryEpoch) {
  Workload work = on_a_gpu();
  work.train = {.fetch_cold = 0.005, .fetch_warm = 0.0001};
  EXPECT_EQ(forecast(work).bottleneck(), Cause::compute);
  work.train.warm_share = 0;
  EXPECT_EQ(forecast(work).bottleneck(), Cause::fetch);
  EXPECT_NEAR(rate(with_faster_storage(work, 2)), 400, 1e-6);
}

TEST(Forecast, CountsEachValidation) {
  Workload work = on_a_gpu();
  work.val_images = 1000;
  work.infer = 0.001;
  EXPECT_NEAR(forecast(work)[Cause::validation], 10, 1e-6);
  work.val_every = 5;
  EXPECT_NEAR(forecast(work)[Cause::validation], 200, 1e-6);
}

TEST(Forecast, BlamesSlowDecodingOnValidationOnlyIfThatIsFrequent) {
  Workload work = on_a_gpu();
  work.val_images = 1000;
  work.validation.miss = 0.02;
  EXPECT_EQ(forecast(work).bottleneck(), Cause::decode);
  work.val_every = 10;
  EXPECT_EQ(forecast(work).bottleneck(), Cause::validation);
  EXPECT_NEAR(forecast(work).total(), 100 + 100 * 20, 1e-6);
}

TEST(WhatIf, MeetsTheNextLimit) {
  Workload work = on_a_gpu();
  work.train.miss = 0.0005;
  EXPECT_NEAR(rate(with_faster_device(work, 10)), 2000, 1e-6);
  EXPECT_NEAR(rate(with_cores(with_faster_device(work, 10), 4)), 8000, 1e-6);
  work.train_images = 1'024'000;
  EXPECT_NEAR(rate(with_devices(work, {1, 256, 1e8, 5e10})), 256'000, 3000);
  const Workload slow = with_devices(work, {1, 256, 1e8, 1e8});
  EXPECT_EQ(forecast(slow).bottleneck(), Cause::communication);
  EXPECT_NEAR(slow.communication, 2 - 0.067, 0.02);
}

Remedy remedy(const std::string& flag, std::function<void(Workload&)> change) {
  return {{{flag}}, flag + " does it", {std::move(change)}};
}

TEST(Advice, SaysWhatWillNotHelpAndCombinesWhatDoes) {
  Workload work = on_a_gpu();
  work.train.miss = 0.004;
  std::vector<Remedy> ranked{remedy("--precision", [](Workload& changed) { changed.compute /= 2; }),
                             remedy("--cache", [](Workload& changed) { changed.train.miss = 0; })};
  add_combination(ranked, {{work}});
  rank_remedies(ranked, {{work}}, 0);
  ASSERT_EQ(ranked.size(), 3);
  EXPECT_THAT(ranked[0].advice.flags, ElementsAre("--precision", "--cache"));
  EXPECT_NEAR(ranked[0].advice.predicted_images_per_second, 2000, 1e-6);
  EXPECT_THAT(ranked[1].advice.flags, ElementsAre("--cache"));
  EXPECT_FALSE(ranked[2].advice.helps);
  EXPECT_THAT(ranked[2].advice.why, HasSubstr("becomes 1.00x as fast, as its limit is decode"));
}

TEST(Slowness, NamesTheCauseAndTheFixOnlyForALargeShare) {
  TrainOptions options;
  options.loading.cache = "off";
  EXPECT_EQ(slowness_hint({0.2, 0.2, 0.2}, options), "");
  EXPECT_THAT(slowness_hint({.data_wait = 0.8}, options), HasSubstr("--cache"));
  EXPECT_THAT(slowness_hint({.validation = 0.8}, options), HasSubstr("--val-every"));
  EXPECT_THAT(slowness_hint({.overhead = 0.8}, options), HasSubstr("--batch-size"));
}

}  // namespace
}  // namespace flatout

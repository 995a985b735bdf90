#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "base/byte_size.h"
#include "data/cache.h"
#include "data/sample_order.h"
#include "data/support.h"

namespace flatout::testing {
namespace {

namespace fs = std::filesystem;
using Loading = DataTest;

const Preprocessing kInput{.height = 6, .width = 6};

// Calls `on_read` before each read, on whichever thread reads.
struct HookedSource : Source {
  HookedSource(int count, bool in_memory, std::function<void(std::int64_t)> on_read)
      : in_memory(in_memory), on_read(std::move(on_read)) {
    for (int index = 0; index < count; ++index) add_sample_of("only");
  }
  std::string name(std::int64_t index) const override { return "image" + std::to_string(index); }
  bool is_in_memory() const override { return in_memory; }
  Record read(std::int64_t index, Buffer& /*buffer*/) const override {
    on_read(index);
    return {.pixels = {pixels.data(), 6, 6, 3}};
  }

  bool in_memory;
  std::function<void(std::int64_t)> on_read;
  std::array<std::uint8_t, 108 + kPixelSlack> pixels{};
};

TEST_F(Loading, EvaluationGivesEverySampleOnceInOrderWithItsPixels) {
  write_classes(10);
  const TrainingData data = open();
  Loader loader(data.train, {.preprocessing = kInput, .batch_size = 4, .epochs = 2}, context);
  EXPECT_EQ(loader.batches_per_epoch(), 3);
  const Epoch epoch(loader, 0, kInput);
  EXPECT_EQ(epoch.sizes, (std::vector{4, 4, 2}));
  EXPECT_EQ(epoch.labels, (std::vector{0, 0, 0, 0, 1, 1, 1, 2, 2, 2}));
  std::vector<int> shades;
  for (const auto& image : epoch.images) shades.push_back(image[0]);
  EXPECT_EQ(shades, (std::vector{0, 3, 6, 9, 1, 4, 7, 2, 5, 8}));
  fs::remove_all(path());
  EXPECT_TRUE(Epoch(loader, 0, kInput) == epoch) << "the second pass comes from the cache";
}

TEST_F(Loading, BatchesDependOnNeitherThreadsNorWhatIsCached) {
  write_classes(150, {20, 27});
  folder.write("data/b/broken.png", "?");
  const TrainingData data = open();
  for (const char* form : {"encoded", "pixels"}) {
    std::vector<Epoch> expected;
    // "1" holds nothing and "20kB" a part.
    for (const auto& [threads, cache] : {std::pair(1, "1"), {8, "1"}, {8, "20kB"}, {2, "1GB"}}) {
      ThreadPool own(threads);
      Loader loader(
          data.train,
          {kInput,
           7,
           {.cache = cache, .cache_form = form},
           AugmentOptions{.augment = "strong", .crop_scale = 0.2, .balance_classes = true},
           5,
           3},
          {own, listener});
      for (int epoch = 0; epoch < 3; ++epoch) {
        const Epoch got(loader, epoch, kInput);
        if (threads == 1) expected.push_back(got);
        EXPECT_TRUE(got == expected[epoch]) << form << ' ' << threads << ' ' << cache;
      }
      EXPECT_LE(data.train.cache_use()->bytes, parse_byte_size(cache, ""));
      EXPECT_EQ(data.train.cache_use()->bytes > 0, cache != std::string("1"));
    }
    EXPECT_NE(expected[0].samples, expected[1].samples);
    EXPECT_TRUE(std::ranges::any_of(expected[0].mixed, [](auto row) { return row.second > 0; }));
  }
}

TEST_F(Loading, TwoLoadersShareAPoolAndACacheLimitAndMayRestart) {
  write_classes(120);
  const TrainingData data = open_training_data({.data = path(), .val_split = 0.5}, context);
  const DataOptions limited{.cache = "16kB", .cache_form = "pixels"};
  Loader train(data.train, {kInput, 4, limited, AugmentOptions{"shift"}, 0, 2}, context);
  Loader validation(data.validation, {kInput, 5, limited, {}, 0, 2}, context);
  const Epoch expected(train, 1, kInput);
  train.start_epoch(0);
  train.next();
  EXPECT_EQ(Epoch(validation, 0, kInput).samples.size(), 60);
  EXPECT_TRUE(Epoch(train, 1, kInput) == expected);
  EXPECT_EQ(data.validation.cache_use()->bytes, 16'000);
}

TEST_F(Loading, BadFilesAreSkippedAndNamedOnce) {
  write_classes(6);
  folder.write("data/a/empty.png", "");
  folder.write("data/b/half.png", png_of(1).substr(0, 60));
  fs::create_symlink("nowhere", path("data/c/link.png"));
  const TrainingData data = open();
  fs::remove(path("data/c/5.png"));
  Loader loader(data.train, {.preprocessing = kInput, .batch_size = 2, .epochs = 2}, context);
  for (int pass = 0; pass < 2; ++pass) {
    const Epoch epoch(loader, pass, kInput);
    EXPECT_EQ(epoch.labels, (std::vector{0, 0, 1, 1, 2}));
    EXPECT_EQ(epoch.images[2][0], 1);
  }
  std::vector<std::string> reasons;
  for (const SkippedFile& file : loader.skipped()) reasons.push_back(file.reason);
  EXPECT_EQ(reasons, (std::vector<std::string>{"the file is empty", "the file is cut off",
                                               "the file does not exist", "dead link"}));
  EXPECT_EQ(listener.warnings.size(), 4);
  EXPECT_TRUE(has(error_of([&] {
                    first_epoch(data.train, {kInput, 2, {.strict = true}});
                  }),
                  "a/empty.png: the file is empty"));
}

TEST_F(Loading, TooManyBadFilesEndTheJob) {
  write_classes(3);
  for (int index = 0; index < 21; ++index)
    folder.write("data/a/x" + std::to_string(index) + ".jpg", "");
  const Samples samples = open().train;
  EXPECT_TRUE(has(error_of([&] { first_epoch(samples, {kInput, 8}); }), "more than 20 of the 24"));
  EXPECT_EQ(first_epoch(samples, {kInput, 8, {.max_skipped = 0.9}}).samples.size(), 3);
  EXPECT_TRUE(has(error_of([&] {
                    first_epoch(samples.subset({1, 2}), {kInput, 8});
                  }),
                  "no image can be read"));
}

TEST_F(Loading, AThreadsFailureSurfacesWithItsPath) {
  for (const bool in_memory : {false, true}) {
    const Samples samples(std::make_shared<HookedSource>(300, in_memory,
                                                         [](std::int64_t index) {
                                                           if (index == 170)
                                                             throw std::logic_error("disk on fire");
                                                         }),
                          {0});
    EXPECT_EQ(error_of<std::runtime_error>([&] {
                first_epoch(samples, {kInput, 8});
              }),
              "cannot load image170: disk on fire");
  }
}

TEST_F(Loading, SlowReadsOverlapOffThePoolAndALongWaitIsNamed) {
  ThreadPool single(1);
  std::atomic<int> arrived = 0;
  std::atomic<bool> on_pool = false;
  struct Releasing : Listener {
    void progress(const Progress& progress) override {
      activity = progress.activity;
      told = true;
    }
    std::atomic<bool> told = false;
  } observer;
  const auto owner = std::this_thread::get_id();
  const Samples samples(
      std::make_shared<HookedSource>(20, false,
                                     [&](std::int64_t /*index*/) {
                                       on_pool = on_pool || std::this_thread::get_id() == owner;
                                       if (!observer.told) ++arrived;
                                       while (!on_pool && !observer.told) {
                                         std::this_thread::sleep_for(std::chrono::milliseconds(20));
                                       }
                                     }),
      {0});
  Loader loader(samples, {kInput, 4}, {single, observer});
  EXPECT_EQ(Epoch(loader, 0, kInput).samples.size(), 20);
  EXPECT_FALSE(on_pool);
  EXPECT_GT(arrived, 1);
  EXPECT_TRUE(has(observer.activity, "s for image0"));
}

TEST_F(Loading, BalancingDrawsClassesEquallyOften) {
  write_classes(60);
  const Samples samples = open().train.subset({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 20, 40});
  const Epoch epoch = first_epoch(
      samples, {kInput, 5, {}, AugmentOptions{.augment = "none", .balance_classes = true}});
  for (const int label : {0, 1, 2}) EXPECT_EQ(std::ranges::count(epoch.labels, label), 4);
  EXPECT_EQ(std::set(epoch.samples.begin(), epoch.samples.end()).size(), 6);
}

TEST(Order, PermutationsAreCompleteAndEven) {
  for (const int size : {1, 2, 63, 64, 65, 1000}) {
    const Permutation order(size, Random("test", {}));
    std::set<std::int64_t> seen;
    for (int position = 0; position < size; ++position) seen.insert(order(position));
    EXPECT_TRUE(std::ssize(seen) == size && *seen.rbegin() == size - 1) << size;
  }
  std::map<std::pair<int, int>, int> starts;
  for (std::uint64_t seed = 0; seed < 20'000; ++seed) {
    const Permutation order(5, Random("test", {seed}));
    ++starts[{order(0), order(1)}];
  }
  ASSERT_EQ(starts.size(), 20);
  // Four standard deviations.
  for (const auto& [start, count] : starts) EXPECT_NEAR(count, 1000, 125);
}

TEST_F(Loading, AutomaticChoicesFollowTheImagesAndResolveToThemselves) {
  write_classes(6);
  const Samples samples = open().train;
  const ImageSurvey tiny = survey_images(samples, context);
  EXPECT_TRUE(tiny.median_height == 6 && !tiny.grey && tiny.mean.size() == 3);
  const auto resolve = [&](DataOptions data, AugmentOptions augment, const ImageSurvey& survey) {
    resolve_loading(data, augment, samples, survey, {}, context);
    const auto first = std::tuple(data.cache, data.cache_form, augment.augment, augment.crop_scale);
    resolve_loading(data, augment, samples, survey, {}, context);
    EXPECT_EQ(first, std::tuple(data.cache, data.cache_form, augment.augment, augment.crop_scale));
    EXPECT_NE(data.cache_form, "auto");
    return augment.augment + ' ' + data.cache_form;
  };
  const ImageSurvey photos{.median_height = 375, .median_width = 500, .mean_file_bytes = 100'000};
  EXPECT_EQ(resolve({}, {}, tiny), "shift pixels");
  EXPECT_EQ(resolve({}, {}, {.median_height = 28, .median_width = 28, .grey = true}),
            "none pixels");
  EXPECT_EQ(resolve({}, {}, photos), "crop pixels");
  EXPECT_TRUE(has(listener.notes, "images shrunk to 320 pixels"));
  EXPECT_EQ(resolve({.cache = "700kB"}, {}, photos), "crop encoded");
  EXPECT_EQ(resolve({.decode = "exact"}, {}, photos), "crop encoded");
  EXPECT_TRUE(has(error_of([&] { resolve({.cache = "lots"}, {}, photos); }), "--cache \"lots\""));
  EXPECT_TRUE(has(error_of([&] { resolve({}, {.hflip = 2}, photos); }), "--hflip 2"));
  EXPECT_TRUE(has(error_of([&] { resolve({}, {"wild"}, photos); }), "--augment \"wild\""));
}

TEST(ByteSize, ReadsCommonSpellings) {
  EXPECT_EQ(parse_byte_size("1.5 GB", ""), 1'500'000'000);
  EXPECT_EQ(parse_byte_size("2gib", ""), std::int64_t{2} << 30);
  EXPECT_EQ(parse_byte_size("512M", ""), 512'000'000);
  EXPECT_EQ(parse_byte_size("77", ""), 77);
  for (const char* bad : {"", "GB", "-1GB", "4 cows", "nan", "1e30"}) {
    EXPECT_TRUE(has(error_of([&] { parse_byte_size(bad, "--x"); }), "is not a size"));
  }
}

}  // namespace
}  // namespace flatout::testing

// Batches that the GPU decodes or keeps, against those that the CPU makes.

#include <cstdio>
// jpeglib.h needs the header above.
#include <jpeglib.h>

#include <cmath>

#include "cuda/emulated.h"
#include "train/trainer.h"

namespace flatout::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Smooth, but different in every direction and channel.
std::string jpeg_file(int height, int width, int number, bool grey, bool progressive) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = height;
  info.image_width = width;
  info.input_components = grey ? 1 : 3;
  info.in_color_space = grey ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  if (progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  std::vector<unsigned char> row(width * info.input_components);
  for (int y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < row.size(); ++x) {
      row[x] = static_cast<unsigned char>(
          128 + 100 * std::sin(0.07 * x + 0.2 * y + number + 2 * (x % info.input_components)));
    }
    JSAMPROW pointer = row.data();
    jpeg_write_scanlines(&info, &pointer, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(reinterpret_cast<char*>(bytes), size);
  std::free(bytes);
  return file;
}

struct Feeding : Emulated {
  static constexpr int kImages = 22;
  static constexpr int kRows = 5;
  LoaderOptions options{{.height = 24, .width = 20},
                        kRows,
                        {.cache = "off", .gpu_cache = "off", .gpu_decode = 1},
                        AugmentOptions{.augment = "crop", .pad = 2, .vflip = 0.5},
                        0,
                        3};
  std::vector<std::string> fallbacks;

  Feeding() {
    for (int number = 0; number < kImages; ++number) {
      const std::string file =
          jpeg_file(30 + number % 7, 26 + number % 5, number, number == 3, number == 4);
      folder.write("data/" + std::to_string(number % 2) + "/" + std::to_string(number) + ".jpg",
                   number == 5 ? file.substr(0, file.size() - 60) : file);
    }
  }

  // The labels and pixels of all epochs. Nothing is read back until the end, as in training.
  std::vector<float> loaded(const ComputeOptions& compute) {
    Device device(compute, silent);
    const Samples samples =
        open_training_data({.data = folder.path() / "data", .val_split = 0}, device.context())
            .train;
    LoaderOptions own = options;
    device.configure_loader(own);
    Loader loader(samples, own, device.context());
    const std::int64_t each =
        options.preprocessing.height * options.preprocessing.width * options.preprocessing.channels;
    const DeviceBuffer all = device.backend().allocate(options.epochs * kImages * each);
    std::vector<float> values;
    for (int epoch = 0; epoch < options.epochs; ++epoch) {
      loader.start_epoch(epoch);
      while (const Batch* batch = loader.next()) {
        std::byte* place = all.get() + values.size() * each;
        device.backend().upload(place, batch->pixels, batch->size * each);
        for (const Range rows : {Range{0, 2}, Range{2, kRows}}) {
          if (!batch->deferred.empty())
            batch->images->draw(batch->deferred, rows, place + rows.begin * each);
        }
        for (int row = 0; row < batch->size; ++row) values.push_back(100.0F * batch->samples[row]);
      }
    }
    EXPECT_EQ(loader.skipped().size(), 1);
    std::vector<std::uint8_t> pixels(values.size() * each);
    device.backend().download(pixels.data(), all.get(), std::ssize(pixels));
    values.insert(values.end(), pixels.begin(), pixels.end());
    fallbacks = device.fallbacks();
    return values;
  }

  // The CPU rounds after each of its two passes, and to grey before them; the GPU rounds once.
  auto like_the_cpu() {
    return ::testing::Pointwise(::testing::FloatNear(2), loaded({.device = "cpu"}));
  }
};

TEST_F(Feeding, DecodesItsShareOfTheJpegs) {
  const auto matcher = like_the_cpu();
  for (const char* knobs : {"", "eager,descending"}) {
    turn(knobs);
    const std::int64_t before = count("decoded images");
    EXPECT_THAT(loaded(gpu()), matcher);
    EXPECT_EQ(count("decoded images") - before, options.epochs * (kImages - 2));
    EXPECT_THAT(fallbacks, IsEmpty());
  }
  options.data.gpu_decode = 0.5;
  const std::int64_t before = count("decoded images");
  EXPECT_THAT(loaded(gpu()), matcher);
  EXPECT_NEAR(count("decoded images") - before, options.epochs * 10, options.epochs * 6);
}

TEST_F(Feeding, MakesGreyInputWithTheOtherFilter) {
  options.preprocessing.channels = 1;
  options.preprocessing.interpolation = Interpolation::bilinear;
  EXPECT_THAT(loaded(gpu()), like_the_cpu());
}

TEST_F(Feeding, TriesTheHardwareFirstAndTheOtherModesForTheRest) {
  const auto matcher = like_the_cpu();
  const auto counts = [] {
    return std::array{count("decoded images"), count("images decoded in hardware"),
                      count("preallocations"), count("allocations while decoding")};
  };
  auto wanted = counts();
  // 11 of the 20 have an even width.
  wanted = {wanted[0] + 3 * 20, wanted[1] + 3 * 11, wanted[2] + 1, wanted[3]};
  turn("jpeg_hardware");
  EXPECT_THAT(loaded(gpu()), matcher);
  EXPECT_EQ(counts(), wanted);
  EXPECT_THAT(fallbacks, IsEmpty());
  turn("no_gpu_huffman");
  EXPECT_THAT(loaded(gpu()), matcher);
  EXPECT_THAT(fallbacks, IsEmpty());
}

TEST_F(Feeding, HandsWhatNvjpegRefusesToTheCpu) {
  const auto matcher = like_the_cpu();
  for (const char* knobs : {"jpeg_hardware,no_gpu_huffman", "bad_width=27", "no_nvjpeg"}) {
    turn(knobs);
    EXPECT_THAT(loaded(gpu()), matcher) << knobs;
    EXPECT_THAT(fallbacks, ElementsAre(HasSubstr("decoded on the CPU")));
  }
}

TEST_F(Feeding, NoTrainingStepWaitsForTheDevice) {
  // It is asked once before each step.
  struct Counter : Observer {
    std::vector<std::int64_t> waits;
    bool stop_requested() override {
      waits.push_back(count("waits for an idle device"));
      return false;
    }
  };
  for (const DataOptions& loading : {DataOptions{.gpu_cache = "off", .gpu_decode = 0},
                                     DataOptions{.cache = "off", .gpu_decode = 1},
                                     DataOptions{.cache_form = "pixels", .gpu_cache = "on"}}) {
    TrainOptions run{.data = folder.path() / "data", .model = "mlp"};
    run.img_size = "8";
    run.epochs = 3;
    run.batch_size = 2;
    run.val_split = 0;
    run.augmentation.augment = "crop";
    run.loading = loading;
    run.compute = gpu("bf16");
    run.out = folder.path() / "run";
    std::filesystem::remove_all(run.out);
    Counter counter;
    Trainer(run, counter).run();
    // The last epoch has 11 steps, and each is a point of the run's curve.
    const auto last = std::span(counter.waits).last(12);
    EXPECT_LT(last[0], last[1]) << "the review between two epochs waits";
    EXPECT_THAT(std::vector(last.begin() + 1, last.end()), ::testing::Each(last[1]));
  }
}

TEST_F(Feeding, KeepsWhatFitsInItsMemory) {
  options.data = {.cache_form = "pixels", .gpu_cache = "on"};
  const auto matcher = like_the_cpu();
  options.room.device_bytes = 1 << 20;
  EXPECT_THAT(loaded(gpu()), matcher);
  EXPECT_THAT(fallbacks, IsEmpty());
  options.room.device_bytes = 30'000;
  turn("eager");
  EXPECT_THAT(loaded(gpu()), matcher);
  EXPECT_THAT(fallbacks, ElementsAre(HasSubstr("in every epoch")));
}

}  // namespace
}  // namespace flatout::testing

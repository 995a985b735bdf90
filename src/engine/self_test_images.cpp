#include "engine/self_test_images.h"

#include <cstdio>
// jpeglib.h needs the header above.
#include <jpeglib.h>

#include <cmath>

#include "base/error.h"
#include "data/source.h"

namespace flatout::inline engine {
namespace {

// nvJPEG does its Huffman decoding on the GPU only for more than 50 images at once.
constexpr int kBatch = 56;
constexpr int kSide = 32;  // over half of any image, or the CPU would decode at a smaller scale
constexpr int kEpochs = 2;

// The brightness changes quickly, so that a pixel out of place shows. The colour changes slowly, as
// decoders may enlarge it in different ways.
std::string make_jpeg(int number) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  const int channels = number % 7 == 0 ? 1 : 3;
  const int height = 48 + number % 11;
  const int width = 48 + number % 5;
  info.image_height = height;
  info.image_width = width;
  info.input_components = channels;
  info.in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 95, TRUE);
  // 4:4:4, 4:2:2 and 4:2:0 in turn.
  info.comp_info[0].h_samp_factor = channels > 1 && number % 3 > 0 ? 2 : 1;
  info.comp_info[0].v_samp_factor = channels > 1 && number % 3 > 1 ? 2 : 1;
  jpeg_start_compress(&info, TRUE);
  std::vector<unsigned char> row(static_cast<std::size_t>(width) * channels);
  for (int y = 0; y < height; ++y) {
    for (int at = 0; at < std::ssize(row); ++at) {
      const int x = at / channels;
      row[at] = static_cast<unsigned char>(128 + 70 * std::sin(0.25 * x + 0.2 * y + number) +
                                           35 * std::sin(0.02 * (x - y) + 2 * (at % channels)));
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

class TestImages final : public Source {
 public:
  TestImages() {
    for (int number = 0; number < kBatch; ++number) {
      files_.push_back(make_jpeg(number));
      add_sample_of("any");
    }
  }

  std::string name(std::int64_t index) const override { return fmt::format("image {}", index); }
  Record read(std::int64_t index, Buffer& /*buffer*/) const override {
    const std::string& file = files_[index];
    return {Bytes(reinterpret_cast<const std::uint8_t*>(file.data()), file.size())};
  }

 private:
  std::vector<std::string> files_;
};

struct Loaded {
  std::vector<std::uint8_t> pixels;
  int by_device = 0;
};

Loaded load(const Samples& samples, const LoaderOptions& options, Device& device) {
  constexpr std::int64_t kBytes = std::int64_t{kBatch} * kSide * kSide * 3;
  Loader loader(samples, options, device.context());
  const DeviceBuffer input = device.backend().allocate(kBytes);
  Loaded loaded{std::vector<std::uint8_t>(kEpochs * kBytes)};
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    loader.start_epoch(epoch);
    const Batch* batch = loader.next();
    if (batch == nullptr || batch->size != kBatch) fail("some images were skipped");
    device.backend().upload(input.get(), batch->pixels, kBytes);
    if (!batch->deferred.empty()) batch->images->draw(batch->deferred, {0, kBatch}, input.get());
    device.backend().download(&loaded.pixels[epoch * kBytes], input.get(), kBytes);
    loaded.by_device += static_cast<int>(batch->deferred.size());
    loader.next();
  }
  return loaded;
}

// In levels of 255. The CPU rounds after each of its two passes, and the device once.
constexpr int kResizingError = 2;
// Two right inverse DCTs differ by up to 2, and enlarging these colours by up to 2 more.
constexpr int kDecodingError = 4;

SelfTestRow compare(const char* name, const DataOptions& data, int allowed, Device& device) {
  const Samples samples(std::make_shared<TestImages>(), {0});
  LoaderOptions options{.preprocessing = {.height = kSide, .width = kSide},
                        .batch_size = kBatch,
                        .data = data,
                        .augment = AugmentOptions{.augment = "crop", .pad = 2, .vflip = 0.5},
                        .epochs = kEpochs,
                        .room = {.device_bytes = 1 << 20}};
  SelfTestRow row{name, "uint8"};
  try {
    const Loaded wanted = load(samples, options, device);
    device.configure_loader(options);
    const Loaded found = load(samples, options, device);
    row.cases = found.by_device;
    for (std::size_t i = 0; i < wanted.pixels.size(); ++i) {
      const int error = std::abs(found.pixels[i] - wanted.pixels[i]);
      if (error > allowed && row.failure.empty())
        row.failure = fmt::format("byte {} is {}, not {}", i, found.pixels[i], wanted.pixels[i]);
      row.worst_error = std::max(row.worst_error, static_cast<double>(error) / allowed);
    }
  } catch (const std::runtime_error& error) {
    row = {name, "uint8", 1, HUGE_VAL, error.what()};
  }
  return row;
}

}  // namespace

std::vector<SelfTestRow> check_images(Device& device) {
  if (device.backend().is_host()) return {};
  std::vector<SelfTestRow> rows{
      compare("decoded JPEGs", {.cache = "off", .gpu_cache = "off", .gpu_decode = 1},
              kResizingError + kDecodingError, device),
      compare("cached and cropped images", {.cache_form = "pixels", .gpu_cache = "on"},
              kResizingError, device)};
  std::erase_if(rows, [](const SelfTestRow& row) { return row.cases == 0; });
  return rows;
}

}  // namespace flatout::inline engine

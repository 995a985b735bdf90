#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "data/samples.h"
#include "data/source.h"
#include "image/decoder.h"
#include "image/framing.h"

namespace flatout {
namespace {

constexpr std::int64_t kSurveyedFiles = 128;
constexpr std::int64_t kSurveyedInMemory = 2048;
constexpr int kEnoughSide = 128;
// Keeps the inverse finite and modest for images of one colour.
constexpr double kLeastDeviation = 1.0 / 255;

struct Look {
  std::string fault;
  ImageSize size;
  std::size_t file_bytes = 0;
  bool colour = false;
  std::array<double, 3> mean{};
  std::array<double, 3> mean_square{};
};

Look look_at(const Record& record, Decoder& decoder) {
  record.open_in(decoder);
  Look look{.size = decoder.size(), .file_bytes = record.bytes().size()};
  const ImageView image =
      decoder.part(whole_box(look.size), shrunken_size(look.size, kEnoughSide)).pixels;
  const int step = std::max(std::min(image.height, image.width) / kEnoughSide, 1);
  double count = 0;
  for (int y = 0; y < image.height; y += step) {
    for (int x = 0; x < image.width; x += step, ++count) {
      const std::uint8_t* pixel = image.at(y, x);
      for (int channel = 0; channel < 3; ++channel) {
        const int value = pixel[image.channels == 1 ? 0 : channel];
        look.colour |= value != pixel[0];
        look.mean[channel] += value;
        look.mean_square[channel] += value * value;
      }
    }
  }
  for (double& sum : look.mean) sum /= count * 255;
  for (double& sum : look.mean_square) sum /= count * 255 * 255;
  return look;
}

int median(std::vector<Look>& looks, int ImageSize::*side) {
  std::vector<int> sides;
  sides.reserve(looks.size());
  for (const Look& look : looks) sides.push_back(look.size.*side);
  std::ranges::sort(sides);
  return sides[sides.size() / 2];
}

}  // namespace

ImageSurvey survey_images(const Samples& samples, Context context) {
  const Source& source = samples.source();
  const std::int64_t count =
      std::min(samples.size(), source.is_in_memory() ? kSurveyedInMemory : kSurveyedFiles);
  std::vector<Look> looks(count);
  std::vector<Decoder> decoders(context.pool.size());
  std::vector<Buffer> buffers(context.pool.size());
  context.pool.parallel_for(count, [&](std::int64_t task, int worker) {
    const std::int64_t index = samples.index_in_source(task * samples.size() / count);
    try {
      looks[task] = look_at(source.read(index, buffers[worker]), decoders[worker]);
    } catch (const BadImage& fault) {
      looks[task].fault = fault.what();
    }
  });
  const std::string first_fault = looks[0].fault;
  std::erase_if(looks, [](const Look& look) { return !look.fault.empty(); });
  if (looks.empty()) {
    reject("none of the {} images tried can be read; `flatout data check` lists them. {}: {}",
           count, samples.name(0), first_fault);
  }

  ImageSurvey survey{.median_height = median(looks, &ImageSize::height),
                     .median_width = median(looks, &ImageSize::width),
                     .grey = std::ranges::none_of(looks, &Look::colour)};
  for (int channel = 0; channel < (survey.grey ? 1 : 3); ++channel) {
    double mean = 0;
    double mean_square = 0;
    for (const Look& look : looks) {
      mean += look.mean[channel] / static_cast<double>(looks.size());
      mean_square += look.mean_square[channel] / static_cast<double>(looks.size());
    }
    const double deviation = std::sqrt(std::max(mean_square - mean * mean, 0.0));
    survey.mean.push_back(static_cast<float>(mean));
    survey.deviation.push_back(static_cast<float>(std::max(deviation, kLeastDeviation)));
  }
  for (const Look& look : looks)
    survey.mean_file_bytes += static_cast<std::int64_t>(look.file_bytes);
  survey.mean_file_bytes /= std::ssize(looks);
  return survey;
}

}  // namespace flatout

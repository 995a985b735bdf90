#include "data/sources/pixel_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace flatout::inline data {

void PixelSource::add(const std::string& file, std::int64_t row, PixelShape shape,
                      const std::uint8_t* pixels, std::string_view class_id, std::uint64_t group) {
  if (files_.empty() || files_.back().name != file) files_.push_back({file, shape});
  std::vector<std::uint8_t>& kept = files_.back().pixels;
  places_.push_back({files_.size() - 1, kept.size() - kPixelSlack, row});
  kept.insert(kept.end() - kPixelSlack, pixels, pixels + shape.bytes());
  add_sample_of(class_id, group);
}

std::string PixelSource::name(std::int64_t index) const {
  return fmt::format("{}#{}", files_[places_[index].file].name, places_[index].row);
}

Record PixelSource::read(std::int64_t index, Buffer& /*buffer*/) const {
  const File& file = files_[places_[index].file];
  return {.pixels = {&file.pixels[places_[index].start], file.shape.height, file.shape.width,
                     file.shape.channels}};
}

void interleave_planes(std::span<std::uint8_t> image) {
  const std::vector<std::uint8_t> planes(image.begin(), image.end());
  const std::size_t area = image.size() / 3;
  for (std::size_t pixel = 0; pixel < area; ++pixel) {
    for (std::size_t channel = 0; channel < 3; ++channel)
      image[3 * pixel + channel] = planes[channel * area + pixel];
  }
}

bool are_planes(std::span<const std::uint8_t> images, PixelShape shape) {
  images = images.first(std::min(images.size(), 1000 * shape.bytes()));
  // The differences between neighbours, to the right and below, if a pixel's values lie `step`
  // apart.
  const auto roughness = [&](std::size_t step) {
    const std::size_t row = step * shape.width;
    const std::size_t plane = row * shape.height;
    std::int64_t sum = 0;
    for (std::size_t at = 0; at < images.size(); ++at) {
      if (at % row + step < row) sum += std::abs(images[at] - images[at + step]);
      if (at % plane + row < plane) sum += std::abs(images[at] - images[at + row]);
    }
    return sum;
  };
  return roughness(1) < roughness(3);
}

}  // namespace flatout::inline data

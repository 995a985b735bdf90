#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/source.h"
#include "data/sources/part_sources.h"

namespace flatout::inline data {

struct PixelShape {
  int height = 0;
  int width = 0;
  int channels = 0;

  std::size_t bytes() const { return std::size_t{1} * height * width * channels; }
};

// Small images that are held in memory, each named "FILE#ROW".
class PixelSource final : public Source {
 public:
  // All the images of one file have one shape.
  void add(const std::string& file, std::int64_t row, PixelShape shape, const std::uint8_t* pixels,
           std::string_view class_id, std::uint64_t group = 0);

  std::string name(std::int64_t index) const override;
  Record read(std::int64_t index, Buffer& buffer) const override;
  bool is_in_memory() const override { return true; }
  bool is_decoded() const override { return true; }

 private:
  struct File {
    std::string name;
    PixelShape shape;
    std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(kPixelSlack);
  };
  struct Place {
    std::size_t file;
    std::size_t start;
    std::int64_t row;
  };

  std::vector<File> files_;
  std::vector<Place> places_;
};

using PixelParts = PartSources<PixelSource>;

// Turns a red, a green and a blue plane into RGB pixels.
void interleave_planes(std::span<std::uint8_t> image);

// True if RGB images of this shape are smoother when read as planes than as pixels.
bool are_planes(std::span<const std::uint8_t> images, PixelShape shape);

}  // namespace flatout::inline data

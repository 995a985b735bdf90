#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "image/buffer.h"
#include "image/image_size.h"

namespace flatout::inline image {

// Why one image cannot be used. Whoever catches it knows the file and decides whether to go on.
class BadImage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Rect {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;

  ImageSize size() const { return {height, width}; }
};

// A rectangle whose edges may lie inside pixels.
struct Box {
  double top = 0;
  double left = 0;
  double height = 0;
  double width = 0;
};

inline Box whole_box(ImageSize size) {
  return {0, 0, static_cast<double>(size.height), static_cast<double>(size.width)};
}

// The pixels of an image of `size` that `box` touches; at least one.
Rect enclosing_rect(const Box& box, ImageSize size);

// Rows of 8-bit grey or RGB pixels that belong to someone else.
template <class Byte>
struct Pixels {
  Byte* data = nullptr;
  int height = 0;
  int width = 0;
  int channels = 0;
  std::ptrdiff_t stride = std::ptrdiff_t{width} * channels;

  ImageSize size() const { return {height, width}; }
  std::size_t row_bytes() const { return static_cast<std::size_t>(width) * channels; }
  std::size_t byte_count() const { return row_bytes() * height; }
  Byte* row(int y) const { return data + y * stride; }
  Byte* at(int y, int x) const { return row(y) + std::ptrdiff_t{x} * channels; }
  Pixels part(const Rect& rect) const {
    return {at(rect.top, rect.left), rect.height, rect.width, channels, stride};
  }
  operator Pixels<const Byte>() const requires(!std::is_const_v<Byte>) {
    return {data, height, width, channels, stride};
  }
};

using ImageView = Pixels<const std::uint8_t>;
using Canvas = Pixels<std::uint8_t>;

// One of so many frames that lie one below the other.
template <class Byte>
Pixels<Byte> frame_of(const Pixels<Byte>& all, int frames, int place) {
  return all.part({place * (all.height / frames), 0, all.height / frames, all.width});
}

inline Canvas make_canvas(Buffer& buffer, ImageSize size, int channels) {
  return {buffer.reset(size.area() * channels), size.height, size.width, channels};
}

// ITU-R 601 luma, rounded as Pillow rounds it.
inline std::uint8_t luma(const std::uint8_t* rgb) {
  return static_cast<std::uint8_t>((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 32768) >> 16);
}

// Between images of one size, converting between grey and RGB if need be.
void copy_pixels(const ImageView& from, const Canvas& to);

void flip_left_right(const Canvas& image);
void flip_top_bottom(const Canvas& image);

}  // namespace flatout::inline image

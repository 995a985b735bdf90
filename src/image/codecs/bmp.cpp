#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"
#include "image/byte_order.h"
#include "image/codecs/codecs.h"

namespace flatout::inline image {
namespace {

constexpr std::size_t kFileHeaderBytes = 14;
constexpr std::size_t kCoreHeaderBytes = 12;  // OS/2
constexpr std::size_t kInfoHeaderBytes = 40;
constexpr std::size_t kAlphaHeaderBytes = 56;

enum Compression : std::uint8_t {
  kPlain = 0,
  kRuns8 = 1,
  kRuns4 = 2,
  kFields = 3,
  kAlphaFields = 6
};

struct BmpHeader {
  ImageSize size;
  bool top_down = false;
  unsigned bits = 0;
  unsigned compression = kPlain;
  std::array<std::uint32_t, 4> masks{};  // the last is alpha's, or 0
  std::array<std::array<std::uint8_t, 3>, 256> palette{};
  Bytes pixels;

  bool has_runs() const { return compression == kRuns8 || compression == kRuns4; }
  int bands() const { return masks[3] != 0 ? 4 : 3; }
  std::size_t stride() const { return round_up(std::int64_t{size.width} * bits, 32) / 8; }
};

std::uint32_t field(Bytes file, std::size_t offset, std::size_t length) {
  if (offset + length > file.size()) refuse_cut_off();
  return little_endian(file, offset, length);
}

bool is_supported(unsigned compression, unsigned bits) {
  if (compression == kRuns8) return bits == 8;
  if (compression == kRuns4) return bits == 4;
  if (compression == kFields || compression == kAlphaFields) return bits == 16 || bits == 32;
  return compression == kPlain && (bits == 24 || (std::has_single_bit(bits) && bits <= 32));
}

BmpHeader read_header(Bytes file) {
  BmpHeader header;
  const std::size_t header_bytes = field(file, kFileHeaderBytes, 4);
  const bool core = header_bytes == kCoreHeaderBytes;
  std::size_t colours = 0;
  if (core) {
    header.size = checked_size(field(file, 20, 2), field(file, 18, 2));
    header.bits = field(file, 24, 2);
  } else if (header_bytes >= kInfoHeaderBytes) {
    const std::int64_t height = static_cast<std::int32_t>(field(file, 22, 4));
    header.size = checked_size(std::abs(height), static_cast<std::int32_t>(field(file, 18, 4)));
    header.top_down = height < 0;
    header.bits = field(file, 28, 2);
    header.compression = field(file, 30, 4);
    colours = field(file, 46, 4);
  }
  if (!is_supported(header.compression, header.bits)) {
    throw BadImage(
        fmt::format("BMP with a {}-byte header, {} bits and compression {} is not "
                    "supported",
                    header_bytes, header.bits, header.compression));
  }
  if (header.bits <= 8) {
    const std::size_t most = std::size_t{1} << header.bits;
    for (std::size_t index = 0; index < (colours == 0 ? most : std::min(colours, most)); ++index) {
      const std::size_t at = kFileHeaderBytes + header_bytes + index * (core ? 3 : 4);
      for (std::size_t channel = 0; channel < 3; ++channel) {
        header.palette[index][channel] =
            static_cast<std::uint8_t>(field(file, at + 2 - channel, 1));
      }
    }
  } else if (header.compression != kPlain) {
    header.masks = {field(file, 54, 4), field(file, 58, 4), field(file, 62, 4)};
    if (header.compression == kAlphaFields || header_bytes >= kAlphaHeaderBytes) {
      header.masks[3] = field(file, 66, 4);
    }
  } else if (header.bits == 16) {
    header.masks = {0x7c00, 0x3e0, 0x1f};
  } else {
    header.masks = {0xff0000, 0xff00, 0xff};
  }
  header.pixels = file.subspan(std::min<std::size_t>(field(file, 10, 4), file.size()));
  // Some writers leave out the last row's padding.
  const std::size_t needed = header.stride() * (header.size.height - 1) +
                             divide_up(std::int64_t{header.size.width} * header.bits, 8);
  if (!header.has_runs() && header.pixels.size() < needed) refuse_cut_off();
  return header;
}

// Pixel `x` of a row of palette indices, which are packed from the high bits down.
unsigned index_at(Bytes row, std::size_t x, unsigned bits) {
  const std::size_t bit = x * bits;
  return (row[bit / 8] >> (8 - bits - bit % 8)) & ((1U << bits) - 1);
}

std::uint8_t scale_field(std::uint32_t pixel, std::uint32_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  const std::uint64_t most = mask >> shift;
  const std::uint64_t value = (pixel & mask) >> shift;
  return static_cast<std::uint8_t>(most == 255 ? value : (value * 255 + most / 2) / most);
}

void decode_rows(const BmpHeader& header, Raster& raster) {
  const std::size_t pixel_bytes = header.bits / 8;
  const int bands = header.bands();
  std::uint8_t* decoded = raster.scratch(static_cast<std::size_t>(header.size.width) * bands);
  for (int y = 0; y < header.size.height; ++y) {
    const Bytes row = header.pixels.subspan(y * header.stride());
    std::uint8_t* out = decoded;
    for (int x = 0; x < header.size.width; ++x, out += bands) {
      if (header.bits <= 8) {
        std::memcpy(out, header.palette[index_at(row, x, header.bits)].data(), 3);
      } else if (header.bits == 24) {
        std::reverse_copy(&row[x * pixel_bytes], &row[x * pixel_bytes] + 3, out);
      } else {
        const std::uint32_t pixel = little_endian(row, x * pixel_bytes, pixel_bytes);
        for (int band = 0; band < bands; ++band) out[band] = scale_field(pixel, header.masks[band]);
      }
    }
    raster.put_row(decoded, y);
  }
}

void decode_runs(const BmpHeader& header, const Canvas& image) {
  enum Escape : std::uint8_t { kEndOfRow, kEndOfImage, kJump };
  // Jumps and early ends leave pixels in the first colour.
  for (std::size_t at = 0; at < image.byte_count(); at += 3) {
    std::memcpy(image.data + at, header.palette[0].data(), 3);
  }
  Bytes rest = header.pixels;
  const auto take = [&](std::size_t count) {
    if (count > rest.size()) refuse_cut_off();
    const Bytes taken = rest.first(count);
    rest = rest.subspan(count);
    return taken;
  };
  int x = 0;
  int y = 0;
  const auto put = [&](unsigned index) {
    if (x < image.width) std::memcpy(image.at(y, x++), header.palette[index].data(), 3);
  };
  while (y < image.height && (y < image.height - 1 || x < image.width)) {
    const Bytes code = take(2);
    if (code[0] > 0) {
      for (unsigned index = 0; index < code[0]; ++index) {
        put(index_at(code.subspan(1), index % (8 / header.bits), header.bits));
      }
    } else if (code[1] == kEndOfRow) {
      x = 0;
      ++y;
    } else if (code[1] == kEndOfImage) {
      return;
    } else if (code[1] == kJump) {
      const Bytes jump = take(2);
      x = std::min(x + jump[0], image.width);
      y += jump[1];
    } else {
      const Bytes literal = take(round_up(std::int64_t{code[1]} * header.bits, 16) / 8);
      for (unsigned index = 0; index < code[1]; ++index) put(index_at(literal, index, header.bits));
    }
  }
}

}  // namespace

Orientation decode_bmp(Bytes file, Raster& raster) {
  const BmpHeader header = read_header(file);
  const ImageSize size = header.size;
  raster.start({.size = size,
                .bands = header.bands(),
                .alpha = header.bands() == 4 ? 3 : -1,
                .codec_bytes = header.has_runs() ? 3 * size.area() : 0});
  if (header.has_runs()) {
    const Canvas image{raster.scratch(3 * size.area()), size.height, size.width, 3};
    decode_runs(header, image);
    for (int y = 0; y < size.height; ++y) raster.put_row(image.row(y), y);
  } else {
    decode_rows(header, raster);
  }
  return {.mirror_y = !header.top_down};
}

}  // namespace flatout::inline image

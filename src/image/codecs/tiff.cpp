#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "image/codecs/codecs.h"
#include "image/codecs/tiff_samples.h"
#include "image/format.h"

namespace flatout::inline image {
namespace {

struct Stream {
  Bytes file;
  toff_t position = 0;
};

tmsize_t read_bytes(thandle_t handle, void* out, tmsize_t wanted) {
  Stream& stream = *static_cast<Stream*>(handle);
  const Bytes rest = stream.file.subspan(std::min<toff_t>(stream.position, stream.file.size()));
  const std::size_t count = std::min<std::size_t>(wanted, rest.size());
  std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(out));
  stream.position += count;
  return static_cast<tmsize_t>(count);
}

toff_t stream_size(thandle_t handle) { return static_cast<Stream*>(handle)->file.size(); }

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  Stream& stream = *static_cast<Stream*>(handle);
  if (whence == SEEK_CUR) offset += stream.position;
  if (whence == SEEK_END) offset += stream.file.size();
  return stream.position = offset;
}

// So that the library decodes from the file's bytes, and does not copy each strip first.
int map_file(thandle_t handle, void** start, toff_t* size) {
  const Bytes file = static_cast<Stream*>(handle)->file;
  *start = const_cast<std::uint8_t*>(file.data());
  *size = file.size();
  return 1;
}

bool is_preview(TIFF* tiff) {
  return (tiff_field<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) &
          (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

// Cameras' RAW files are TIFFs that start with a thumbnail, and keep the photo in a branch.
void seek_first_image(TIFF* tiff) {
  if (!is_preview(tiff)) return;
  std::uint16_t branches = 0;
  toff_t* offsets = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_SUBIFD, &branches, &offsets) != 0) {
    throw BadImage(unsupported_reason(Format::camera_raw));
  }
  for (int page = 0; page < kMostBands && TIFFReadDirectory(tiff) != 0; ++page) {
    if (!is_preview(tiff)) return;
  }
  if (TIFFSetDirectory(tiff, 0) == 0) refuse_tiff_pixels();
}

std::vector<std::uint32_t> storage_of(TIFF* tiff) {
  std::vector<std::uint32_t> fields;
  for (const ttag_t tag : {TIFFTAG_IMAGELENGTH, TIFFTAG_IMAGEWIDTH, TIFFTAG_ROWSPERSTRIP,
                           TIFFTAG_TILELENGTH, TIFFTAG_TILEWIDTH}) {
    fields.push_back(tiff_field<std::uint32_t>(tiff, tag));
  }
  for (const ttag_t tag : {TIFFTAG_BITSPERSAMPLE, TIFFTAG_SAMPLEFORMAT, TIFFTAG_SAMPLESPERPIXEL}) {
    fields.push_back(tiff_field<std::uint16_t>(tiff, tag));
  }
  return fields;
}

// ImageJ, OME and tifffile write each band of an image as a grey page. In other files, further
// pages are other pictures.
std::vector<toff_t> pages_of_image(TIFF* tiff) {
  std::vector<toff_t> pages{TIFFCurrentDirOffset(tiff)};
  const std::string_view about = tiff_field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  const bool stack = about.starts_with("ImageJ=") || about.starts_with("{\"shape\"") ||
                     about.find("<OME") != std::string_view::npos;
  if (!stack || tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) != 1) return pages;
  const std::vector<std::uint32_t> first = storage_of(tiff);
  while (std::ssize(pages) <= kMostBands && TIFFLastDirectory(tiff) == 0) {
    if (TIFFReadDirectory(tiff) == 0) refuse_tiff_pixels();
    if (storage_of(tiff) != first) break;
    pages.push_back(TIFFCurrentDirOffset(tiff));
  }
  if (TIFFSetSubDirectory(tiff, pages[0]) == 0) refuse_tiff_pixels();
  return pages;
}

Orientation orientation_of(TIFF* tiff) {
  std::uint16_t tag = 0;
  if (TIFFGetField(tiff, TIFFTAG_ORIENTATION, &tag) != 0) return Orientation::from_tag(tag);
  std::uint32_t size = 0;
  const std::uint8_t* xmp = nullptr;
  TIFFGetField(tiff, TIFFTAG_XMLPACKET, &size, &xmp);
  return Orientation::from_metadata({}, {xmp, size});
}

// Palettes, inks, luma with chroma and samples under 8 bits, which the library turns into RGB.
void read_converted(TIFF* tiff, Raster& raster) {
  TIFFRGBAImage reader{};
  std::array<char, 1024> message{};
  if (TIFFRGBAImageBegin(&reader, tiff, 1, message.data()) == 0) {
    throw BadImage(std::string("this kind of TIFF is not supported: ") + message.data());
  }
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> ending(&reader, TIFFRGBAImageEnd);
  const ImageSize size = checked_size(reader.height, reader.width);
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const std::uint64_t block_bytes = (tiled ? TIFFTileSize64 : TIFFStripSize64)(tiff);
  if (block_bytes > kMostTiffBlockBytes) {
    throw BadImage("TIFF with strips or tiles of more than 2 GB");
  }
  // Whole tiles are asked for, because the library shears some kinds when it has to cut them.
  const std::int64_t step = tiled ? tiff_field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : 1;
  const ImageSize band = checked_size(
      std::min<std::int64_t>(
          tiff_field<std::uint32_t>(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP),
          size.height),
      round_up(size.width, std::max<std::int64_t>(step, 1)));
  reader.width = band.width;
  // The library can mirror but not transpose, so it is told to do neither.
  reader.orientation = reader.req_orientation = ORIENTATION_TOPLEFT;
  const int colours = reader.photometric <= PHOTOMETRIC_MINISBLACK ? 1 : 3;
  raster.start({.size = size,
                .colours = colours,
                .codec_bytes = 4 * band.area() + static_cast<std::int64_t>(block_bytes)});
  std::uint8_t* row = raster.scratch(4 * band.area());
  auto* packed = reinterpret_cast<std::uint32_t*>(row);
  for (int top = 0; top < size.height; top += band.height) {
    const int rows = std::min(band.height, size.height - top);
    reader.row_offset = top;
    if (TIFFRGBAImageGet(&reader, packed, band.width, rows) == 0) refuse_tiff_pixels();
    for (std::ptrdiff_t y = 0; y < rows; ++y) {
      std::uint8_t* out = row;
      for (int x = 0; x < size.width; ++x) {
        const std::uint32_t pixel = packed[y * band.width + x];
        for (int channel = 0; channel < colours; ++channel) {
          *out++ = static_cast<std::uint8_t>(pixel >> (8 * channel));
        }
      }
      raster.put_row(row, static_cast<int>(top + y));
    }
  }
}

}  // namespace

Orientation decode_tiff(Bytes file, Raster& raster) {
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  Stream stream{file};
  const std::unique_ptr<TIFF, void (*)(TIFF*)> opened(
      TIFFClientOpen(
          "", "r", &stream, read_bytes, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; },
          seek, [](thandle_t) { return 0; }, stream_size, map_file,
          [](thandle_t, void*, toff_t) {}),
      TIFFClose);
  TIFF* tiff = opened.get();
  if (tiff == nullptr) throw BadImage("damaged or cut-off TIFF: its directory cannot be read");
  seek_first_image(tiff);
  const auto compression = tiff_field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) {
    throw BadImage("TIFF with compression " + std::to_string(compression) + " is not supported");
  }
  const Orientation orientation = orientation_of(tiff);
  const auto format = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  if (has_plain_samples(tiff)) {
    read_plain_samples(tiff, pages_of_image(tiff), raster);
  } else if (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) {
    read_converted(tiff, raster);
  } else {
    throw BadImage("TIFF of complex or unusual samples is not supported");
  }
  return orientation;
}

}  // namespace flatout::inline image

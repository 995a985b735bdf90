#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "image/codecs/codecs.h"

namespace flatout::inline image {
namespace {

int read_bytes(GifFileType* gif, GifByteType* out, int wanted) {
  Bytes& rest = *static_cast<Bytes*>(gif->UserData);
  const std::size_t count = std::min<std::size_t>(wanted, rest.size());
  std::copy_n(rest.begin(), count, out);
  rest = rest.subspan(count);
  return static_cast<int>(count);
}

[[noreturn]] void refuse(int error) {
  if (error == D_GIF_ERR_READ_FAILED) refuse_cut_off();
  const char* cause = GifErrorString(error);
  throw BadImage(std::string("damaged GIF: ") + (cause != nullptr ? cause : "invalid data"));
}

void check(GifFileType* gif, int status) {
  if (status == GIF_ERROR) refuse(gif->Error);
}

// Returns the palette index that is transparent, or NO_TRANSPARENT_COLOR.
int seek_first_frame(GifFileType* gif) {
  GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
  for (;;) {
    GifRecordType record{};
    check(gif, DGifGetRecordType(gif, &record));
    if (record == IMAGE_DESC_RECORD_TYPE) break;
    if (record != EXTENSION_RECORD_TYPE) throw BadImage("damaged GIF: it has no frame");
    int code = 0;
    GifByteType* block = nullptr;
    check(gif, DGifGetExtension(gif, &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) {
      DGifExtensionToGCB(block[0], block + 1, &control);
    }
    while (block != nullptr) check(gif, DGifGetExtensionNext(gif, &block));
  }
  check(gif, DGifGetImageDesc(gif));
  return control.TransparentColor;
}

struct Pass {
  int first_row;
  int step;
};

constexpr std::array<Pass, 1> kInOrder{{{0, 1}}};
constexpr std::array<Pass, 4> kInterlaced{{{0, 8}, {4, 8}, {2, 4}, {1, 2}}};

}  // namespace

Orientation decode_gif(Bytes file, Raster& raster) {
  int error = 0;
  const auto close = [](GifFileType* opened) { DGifCloseFile(opened, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&file, read_bytes, &error));
  if (!gif) refuse(error);
  const int clear = seek_first_frame(gif.get());
  const GifImageDesc& frame = gif->Image;
  checked_size(frame.Height, frame.Width);
  const ImageSize size = checked_size(std::max(gif->SHeight, frame.Top + frame.Height),
                                      std::max(gif->SWidth, frame.Left + frame.Width));
  const ColorMapObject* colours = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (colours == nullptr) throw BadImage("damaged GIF: it has no palette");
  std::array<GifColorType, 256> palette{};
  std::copy_n(colours->Colors, std::min<int>(colours->ColorCount, palette.size()), palette.begin());

  const int bands = clear == NO_TRANSPARENT_COLOR ? 3 : 4;
  raster.start({.size = size, .bands = bands, .alpha = bands == 4 ? 3 : -1});
  std::uint8_t* row = raster.scratch(static_cast<std::size_t>(size.width) * bands);
  // The screen around the frame keeps this first value.
  std::vector<GifPixelType> indices(size.width, std::max(clear, 0));
  const auto put = [&](int y) {
    std::uint8_t* out = row;
    for (const GifPixelType index : indices) {
      std::memcpy(out, &palette[index], 3);
      if (bands == 4) out[3] = index == clear ? 0 : 255;
      out += bands;
    }
    raster.put_row(row, y);
  };
  for (int y = 0; y < size.height; ++y) {
    if (y < frame.Top || y >= frame.Top + frame.Height) put(y);
  }
  for (const Pass& pass : frame.Interlace ? std::span<const Pass>(kInterlaced) : kInOrder) {
    for (int y = pass.first_row; y < frame.Height; y += pass.step) {
      check(gif.get(), DGifGetLine(gif.get(), &indices[frame.Left], frame.Width));
      put(frame.Top + y);
    }
  }
  return {};
}

}  // namespace flatout::inline image

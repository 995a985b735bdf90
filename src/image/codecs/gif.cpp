#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "image/codecs/codecs.h"

namespace flatout {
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

// Returns the palette index that fills the screen around the frame.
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
  return std::max(control.TransparentColor, 0);
}

struct Pass {
  int first_row;
  int step;
};

constexpr std::array<Pass, 1> kInOrder{{{0, 1}}};
constexpr std::array<Pass, 4> kInterlaced{{{0, 8}, {4, 8}, {2, 4}, {1, 2}}};

}  // namespace

StoredImage decode_gif(Bytes file, Buffer& buffer) {
  int error = 0;
  const auto close = [](GifFileType* opened) { DGifCloseFile(opened, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&file, read_bytes, &error));
  if (!gif) refuse(error);
  const int background = seek_first_frame(gif.get());
  const GifImageDesc& frame = gif->Image;
  checked_size(frame.Height, frame.Width);
  const ImageSize size = checked_size(std::max(gif->SHeight, frame.Top + frame.Height),
                                      std::max(gif->SWidth, frame.Left + frame.Width));
  const ColorMapObject* colours = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (colours == nullptr) throw BadImage("damaged GIF: it has no palette");
  std::array<GifColorType, 256> palette{};
  std::copy_n(colours->Colors, std::min<int>(colours->ColorCount, palette.size()), palette.begin());

  const Canvas image = make_canvas(buffer, size, 3);
  if (size != ImageSize{frame.Height, frame.Width}) {
    for (std::size_t at = 0; at < image.byte_count(); at += 3) {
      std::memcpy(image.data + at, &palette[background], 3);
    }
  }
  std::vector<GifPixelType> indices(frame.Width);
  for (const Pass& pass : frame.Interlace ? std::span<const Pass>(kInterlaced) : kInOrder) {
    for (int y = pass.first_row; y < frame.Height; y += pass.step) {
      check(gif.get(), DGifGetLine(gif.get(), indices.data(), frame.Width));
      for (int x = 0; x < frame.Width; ++x) {
        std::memcpy(image.at(frame.Top + y, frame.Left + x), &palette[indices[x]], 3);
      }
    }
  }
  return {image, {}};
}

}  // namespace flatout

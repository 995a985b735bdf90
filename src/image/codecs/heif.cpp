#include "base/modules.h"
#include "image/byte_order.h"
#include "image/codecs/codecs.h"
#include "image/codecs/heif_module.h"

namespace flatout::inline image {
namespace {

// The codecs paint over missing data without a word.
bool has_whole_boxes(Bytes file) {
  constexpr std::size_t kHeaderBytes = 8;
  while (file.size() >= kHeaderBytes) {
    std::uint64_t size = big_endian(file, 0, 4);
    if (size == 1 && file.size() >= 2 * kHeaderBytes) {
      size = std::uint64_t{big_endian(file, 8, 4)} << 32U | big_endian(file, 12, 4);
    }
    // Some phones append data of their own.
    if (size > file.size()) return !has_text_at(file, 4, "mdat") && !has_text_at(file, 4, "meta");
    if (size < kHeaderBytes) break;
    file = file.subspan(size);
  }
  return true;
}

}  // namespace

Orientation decode_heif(Bytes file, Raster& raster) {
  static DecodeHeif& decode = load_module<DecodeHeif>("heif");
  if (!has_whole_boxes(file)) refuse_cut_off();
  RasterLayout layout;
  std::string fault;
  decode(
      file,
      [&](const HeifShape& shape) {
        layout = {checked_size(shape.height, shape.width), 3, shape.has_alpha ? 4 : 3,
                  shape.has_alpha ? 3 : -1};
        layout.premultiplied = shape.premultiplied;
        // The codec's planes, their conversion and the result.
        layout.codec_bytes = layout.size.area() * layout.bands * (shape.is_deep ? 5 : 3);
        raster.start(layout);
      },
      [&](const ImageView& image) {
        if (image.data == nullptr) throw BadImage("damaged HEIC or AVIF: it has no pixels");
        if (image.size() != layout.size) {
          layout.size = checked_size(image.height, image.width);
          raster.start(layout);
        }
        for (int y = 0; y < image.height; ++y) raster.put_row(image.row(y), y);
      },
      fault);
  if (!fault.empty()) throw BadImage(fault);
  return {};
}

}  // namespace flatout::inline image

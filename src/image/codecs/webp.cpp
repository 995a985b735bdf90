#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>
#include <memory>

#include "image/byte_order.h"
#include "image/codecs/codecs.h"

namespace flatout::inline image {
namespace {

Bytes chunk_of(const WebPDemuxer* container, const char* name) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(container, name, 1, &found) == 0) return {};
  return {found.chunk.bytes, found.chunk.size};
}

}  // namespace

Orientation decode_webp(Bytes file, Raster& raster) {
  if (std::size_t{little_endian(file, 4, 4)} + 8 > file.size()) refuse_cut_off();
  const WebPData data{file.data(), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container(WebPDemux(&data),
                                                                       WebPDemuxDelete);
  WebPIterator frame{};
  if (!container || WebPDemuxGetFrame(container.get(), 1, &frame) == 0) {
    throw BadImage("damaged WebP: it has no whole frame");
  }
  const ImageSize size = checked_size(WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT),
                                      WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH));
  const int bands = frame.has_alpha != 0 ? 4 : 3;
  WebPBitstreamFeatures features{};
  WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &features);
  constexpr int kLossless = 2;  // which the library first decodes to 4 bytes a pixel
  raster.start(
      {.size = size,
       .bands = bands,
       .alpha = bands == 4 ? 3 : -1,
       .codec_bytes = size.area() * (bands + (features.format == kLossless ? 4 : bands - 3))});
  const Canvas image{raster.scratch(size.area() * bands), size.height, size.width, bands};
  // An animation's first frame may cover only a part, which the container has checked to fit.
  if (size != ImageSize{frame.height, frame.width}) std::memset(image.data, 0, image.byte_count());
  std::uint8_t* corner = image.at(frame.y_offset, frame.x_offset);
  const auto decode = bands == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(frame.fragment.bytes, frame.fragment.size, corner, image.row(size.height) - corner,
             static_cast<int>(image.stride)) == nullptr) {
    throw BadImage("damaged WebP: its pixels cannot be decoded");
  }
  for (int y = 0; y < size.height; ++y) raster.put_row(image.row(y), y);
  return Orientation::from_metadata(chunk_of(container.get(), "EXIF"),
                                    chunk_of(container.get(), "XMP "));
}

}  // namespace flatout::inline image

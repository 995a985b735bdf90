#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>
#include <memory>

#include "image/byte_order.h"
#include "image/codecs/codecs.h"

namespace flatout {

StoredImage decode_webp(Bytes file, Buffer& buffer) {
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
  const Canvas image = make_canvas(buffer, size, 3);
  // An animation's first frame may cover only a part, which the container has checked to fit.
  if (size != ImageSize{frame.height, frame.width}) std::memset(image.data, 0, image.byte_count());
  std::uint8_t* corner = image.at(frame.y_offset, frame.x_offset);
  if (WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, corner,
                        image.row(size.height) - corner,
                        static_cast<int>(image.stride)) == nullptr) {
    throw BadImage("damaged WebP: its pixels cannot be decoded");
  }
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(container.get(), "EXIF", 1, &exif) == 0) return {image, {}};
  return {image, Orientation::from_exif({exif.chunk.bytes, exif.chunk.size})};
}

}  // namespace flatout

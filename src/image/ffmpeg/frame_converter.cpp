#include "image/ffmpeg/frame_converter.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"

namespace flatout::ffmpeg {
namespace {

using DisplayMatrix = std::array<std::int32_t, 9>;

Bytes display_matrix_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const AVPacketSideData* found =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  return found != nullptr ? Bytes(found->data, found->size) : Bytes();
#else
  std::size_t size = 0;
  const std::uint8_t* found = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
  return {found, size};
#endif
}

// The matrix takes a stored (x, y) to (m0 x + m3 y, m1 x + m4 y).
Orientation orientation_of(const AVStream& stream) {
  const Bytes stored = display_matrix_of(stream);
  DisplayMatrix m{};
  if (stored.size() < sizeof m) return {};
  std::memcpy(m.data(), stored.data(), sizeof m);
  const bool transpose = std::llabs(m[1]) > std::llabs(m[0]);
  return {m[transpose ? 1 : 0] < 0, m[transpose ? 3 : 4] < 0, transpose};
}

}  // namespace

FrameConverter::FrameConverter(const AVStream& stream)
    : orientation_(orientation_of(stream)), pixel_shape_(stream.sample_aspect_ratio) {}

void FrameConverter::prepare(const AVFrame& frame, ImageSize size, bool bicubic) {
  const int method = bicubic ? SWS_BICUBIC : SWS_BILINEAR;
  const std::array<int, 8> wanted{frame.width,       frame.height, frame.format, frame.colorspace,
                                  frame.color_range, size.width,   size.height,  method};
  if (scaler_ && wanted == prepared_for_) return;
  prepared_for_ = wanted;
  scaler_.reset(sws_getContext(frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
                               size.width, size.height, AV_PIX_FMT_RGB24,
                               method | SWS_FULL_CHR_H_INT, nullptr, nullptr, nullptr));
  if (!scaler_) throw BadImage("the video's pixels cannot be turned into RGB");
  constexpr int kUnchanged = 1 << 16;
  sws_setColorspaceDetails(scaler_.get(), sws_getCoefficients(frame.colorspace),
                           frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0,
                           sws_getCoefficients(SWS_CS_DEFAULT), 1, 0, kUnchanged, kUnchanged);
}

ImageView FrameConverter::convert(const AVFrame& frame, const FrameScaling& scaling) {
  constexpr double kMostOblong = 4;
  constexpr std::int64_t kAlignment = 64;
  ImageSize size{frame.height, frame.width};
  if (const AVRational shape = pixel_shape_.num > 0 ? pixel_shape_ : frame.sample_aspect_ratio;
      shape.num > 0 && shape.den > 0) {
    const double stretch = std::clamp(av_q2d(shape), 1 / kMostOblong, kMostOblong);
    size.width = std::max(1, static_cast<int>(std::lround(frame.width * stretch)));
  }
  if (scaling.size_for) size = orientation_.turn(scaling.size_for(orientation_.turn(size)));
  prepare(frame, size, scaling.bicubic);

  // The scaler writes whole vectors, to aligned rows.
  const auto stride = static_cast<int>(round_up(3 * size.width, kAlignment) + kAlignment);
  std::uint8_t* rows = stored_.reset(std::int64_t{stride} * size.height + kAlignment);
  rows += -reinterpret_cast<std::uintptr_t>(rows) % kAlignment;
  const std::array<std::uint8_t*, 4> planes{rows};
  const std::array<int, 4> strides{stride};
  sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, planes.data(),
            strides.data());
  return orientation_.make_upright({rows, size.height, size.width, 3, stride}, upright_);
}

}  // namespace flatout::ffmpeg

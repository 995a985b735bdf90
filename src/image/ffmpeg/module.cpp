#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "image/ffmpeg/demuxer.h"
#include "image/ffmpeg/frame_converter.h"

namespace flatout::ffmpeg {
namespace {

// Decodes from the last key frame before each wanted frame, and not the frames between them that
// nothing else is made from.
class DecodedVideo final : public Video {
 public:
  explicit DecodedVideo(SeekableFile file)
      : packets_(std::move(file)), converter_(packets_.stream()) {
    constexpr std::int64_t kMostPixels = 40'000'000;
    const AVCodecParameters& stored = *packets_.stream().codecpar;
    if (std::int64_t{stored.width} * stored.height > kMostPixels) {
      throw BadImage(fmt::format("{}x{} pixels are over the limit of {} megapixels for a video",
                                 stored.width, stored.height, kMostPixels / 1'000'000));
    }
    const AVCodec* codec = avcodec_find_decoder(stored.codec_id);
    decoder_ = allocated(avcodec_alloc_context3(codec));
    decoder_->max_pixels = kMostPixels;
    decoder_->pkt_timebase = packets_.stream().time_base;
    // The loader's other threads are busy with other clips.
    decoder_->thread_count = 1;
    if (codec == nullptr || avcodec_parameters_to_context(decoder_.get(), &stored) < 0 ||
        avcodec_open2(decoder_.get(), codec, nullptr) < 0) {
      throw BadImage(fmt::format("FFmpeg cannot decode its codec ({}); convert it to H.264",
                                 avcodec_get_name(stored.codec_id)));
    }
  }

  double seconds() const override { return packets_.seconds(); }

  void read(std::span<const double> times, const FrameScaling& scaling,
            const std::function<void(int, const ImageView&)>& take) override {
    wanted_.clear();
    for (const double time : times) wanted_.push_back(packets_.time_at(time));
    for (int place = 0; place < std::ssize(wanted_); ++place) {
      const AVFrame& frame = frame_at(wanted_[place]);
      if (frame.decode_error_flags != 0) throw BadImage("the video is damaged");
      take(place, converter_.convert(frame, scaling));
    }
  }

 private:
  const AVFrame& frame_at(std::int64_t time) {
    // A key frame is decoded this much before it is shown, at most.
    const std::int64_t lead = decoder_->has_b_frames > 0 ? packets_.span_of(0.2) : 0;
    if ((shown_ && shown_->pts > time) || packets_.has_key_frame_before(time - lead)) {
      packets_.seek(time);
      avcodec_flush_buffers(decoder_.get());
      shown_.reset();
      following_.reset();
      times_in_order_.clear();
      key_time_.reset();
    }
    if (!following_) following_ = decode();
    while (following_ && following_->pts <= time) {
      shown_ = std::move(following_);
      following_ = decode();
    }
    if (!shown_ && !following_) throw BadImage("the video is damaged: no frame can be decoded");
    return shown_ ? *shown_ : *following_;
  }

  // The next frame in the order of showing; null at the end.
  Owned<AVFrame> decode() {
    Owned<AVFrame> frame = allocated(av_frame_alloc());
    int status = 0;
    while ((status = avcodec_receive_frame(decoder_.get(), frame.get())) == AVERROR(EAGAIN)) feed();
    if (status == AVERROR_EOF) return nullptr;
    check(status);
    if (!times_in_order_.empty()) {
      frame->pts = times_in_order_.front();
      times_in_order_.pop_front();
    }
    return frame;
  }

  void feed() {
    const Owned<AVPacket> packet = packets_.next();
    if (!packet) return check(avcodec_send_packet(decoder_.get(), nullptr));
    // Frames that come after a key frame but are shown before it need what was passed over.
    if (!key_time_) key_time_ = packet->pts;
    if (packet->pts < *key_time_) return;
    if (!packets_.has_display_times()) times_in_order_.push_back(packet->pts);
    decoder_->skip_frame = may_skip(packet->pts) ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    check(avcodec_send_packet(decoder_.get(), packet.get()));
  }

  // Only H.264 marks frames that no other depends on. Later frames may be wanted by the next call.
  bool may_skip(std::int64_t time) const {
    if (decoder_->codec_id != AV_CODEC_ID_H264 || !packets_.has_display_times()) return false;
    const auto next_wanted = std::ranges::lower_bound(wanted_, time);
    const std::optional<std::int64_t> replaced = packets_.time_after(time);
    return next_wanted != wanted_.end() && replaced && *replaced <= *next_wanted;
  }

  static void check(int status) {
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    if (status < 0) throw BadImage("the video is damaged");
  }

  Demuxer packets_;
  FrameConverter converter_;
  Owned<AVCodecContext> decoder_;
  std::vector<std::int64_t> wanted_;
  Owned<AVFrame> shown_;  // at the last time that was asked for
  Owned<AVFrame> following_;
  std::optional<std::int64_t> key_time_;     // of the packet that decoding started from
  std::deque<std::int64_t> times_in_order_;  // for the frames to come, if they bring none
};

}  // namespace

extern "C" OpenVideo flatout_ffmpeg;
void flatout_ffmpeg(SeekableFile file, std::unique_ptr<Video>& video) {
  // Faults are reported with the file's name by whoever catches them.
  [[maybe_unused]] static const bool kQuiet = (av_log_set_level(AV_LOG_QUIET), true);
  video = std::make_unique<DecodedVideo>(std::move(file));
}

}  // namespace flatout::ffmpeg

#pragma once

#include <deque>
#include <exception>
#include <optional>

#include "image/ffmpeg/owned.h"
#include "image/video.h"

namespace flatout::ffmpeg {

// The packets of a file's picture. FFmpeg reads through `file` and can open nothing else. Times are
// in the stream's own units. Faults throw BadImage.
class Demuxer {
 public:
  explicit Demuxer(SeekableFile file);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;
  ~Demuxer() = default;

  AVStream& stream() const { return *stream_; }
  double seconds() const { return seconds_; }
  std::int64_t time_at(double seconds) const;
  std::int64_t span_of(double seconds) const;
  // AVI stores only the order of decoding, which is what its packets' `pts` then hold.
  bool has_display_times() const { return has_display_times_; }

  // Null at the end.
  Owned<AVPacket> next();
  // The time of the frame after the one at `time`, among the packets around the last.
  std::optional<std::int64_t> time_after(std::int64_t time) const;

  // Whether a key frame that has not been handed out lies before `time`.
  bool has_key_frame_before(std::int64_t time) const;
  // Goes on from a key frame that is shown at `time` or before.
  void seek(std::int64_t time);

 private:
  static int read_bytes(void* self, std::uint8_t* out, int most);
  static std::int64_t seek_bytes(void* self, std::int64_t offset, int whence);

  void open_container();
  void choose_stream();
  void measure();
  void read_ahead();

  SeekableFile file_;
  std::int64_t position_ = 0;
  std::exception_ptr failure_;  // of `file_`, which may not pass through FFmpeg
  Owned<AVIOContext> input_;
  Owned<AVFormatContext> format_;
  AVStream* stream_ = nullptr;
  bool has_display_times_ = true;
  std::int64_t first_time_ = 0;
  double seconds_ = 0;

  std::deque<Owned<AVPacket>> ahead_;
  std::deque<std::int64_t> recent_;  // the times of the packets before those
  std::int64_t decoded_until_ = 0;
};

}  // namespace flatout::ffmpeg

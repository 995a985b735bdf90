#include "image/ffmpeg/demuxer.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "image/codecs/codecs.h"
#include "image/ffmpeg/whole_file.h"

namespace flatout::ffmpeg {
namespace {

// No codec moves a frame further than this from its place in the file.
constexpr std::size_t kReorderedPackets = 18;
constexpr double kLongestSeconds = 100 * 3600;

bool is_named(const AVInputFormat& format, std::string_view first_name) {
  const std::string_view names = format.name;
  return names.substr(0, names.find(',')) == first_name;
}

int refuse_other_files(AVFormatContext* /*format*/, AVIOContext** /*input*/, const char* /*url*/,
                       int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

std::int64_t decoding_time(const AVPacket& packet) {
  return packet.dts != AV_NOPTS_VALUE ? packet.dts : packet.pts;
}

}  // namespace

Demuxer::Demuxer(SeekableFile file) : file_(std::move(file)) {
  if (file_.size == 0) throw BadImage("the file is empty");
  if (is_cut_off(file_)) refuse_cut_off();
  open_container();
  choose_stream();
  measure();
}

int Demuxer::read_bytes(void* self, std::uint8_t* out, int most) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  const std::int64_t count = std::min<std::int64_t>(most, demuxer.file_.size - demuxer.position_);
  if (count <= 0) return AVERROR_EOF;
  try {
    demuxer.file_.read(out, demuxer.position_, count);
  } catch (...) {
    demuxer.failure_ = std::current_exception();
    return AVERROR(EIO);
  }
  demuxer.position_ += count;
  return static_cast<int>(count);
}

std::int64_t Demuxer::seek_bytes(void* self, std::int64_t offset, int whence) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  if (whence == AVSEEK_SIZE) return demuxer.file_.size;
  return whence == SEEK_SET && offset >= 0 ? demuxer.position_ = offset : AVERROR(EINVAL);
}

void Demuxer::open_container() {
  constexpr int kBufferBytes = 1 << 16;
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  input_ =
      allocated(avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));

  const AVInputFormat* kind = nullptr;
  av_probe_input_buffer(input_.get(), &kind, "", nullptr, 0, 0);
  if (failure_) std::rethrow_exception(failure_);
  if (kind == nullptr ||
      !(is_named(*kind, "mov") || is_named(*kind, "avi") || is_named(*kind, "matroska")))
    throw BadImage("the content is not MP4, MOV, AVI, MKV or WebM");
  has_display_times_ = !is_named(*kind, "avi");

  AVFormatContext* format = allocated(avformat_alloc_context()).release();
  format->pb = input_.get();
  format->io_open = refuse_other_files;
  // AVI can wrap subtitles in another container, which inherits this.
  format->format_whitelist = av_strdup(kind->name);
  // These containers describe their streams, so avformat_find_stream_info would decode in vain.
  const int status = avformat_open_input(&format, "", kind, nullptr);
  format_.reset(format);
  if (failure_) std::rethrow_exception(failure_);
  if (status < 0) throw BadImage("the file is cut off or damaged: its index cannot be read");
}

void Demuxer::choose_stream() {
  const auto area = [](const AVStream* stream) {
    return std::int64_t{stream->codecpar->height} * stream->codecpar->width;
  };
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    stream->discard = AVDISCARD_ALL;
    const bool is_picture = stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
                            (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
    if (is_picture && (stream_ == nullptr || area(stream) > area(stream_))) stream_ = stream;
  }
  if (stream_ == nullptr) throw BadImage("the file has no video");
  stream_->discard = AVDISCARD_DEFAULT;
  if (const AVIndexEntry* last =
          avformat_index_get_entry(stream_, avformat_index_get_entries_count(stream_) - 1);
      last != nullptr && last->pos + last->size > file_.size)
    refuse_cut_off();
}

void Demuxer::measure() {
  read_ahead();
  if (ahead_.empty()) throw BadImage("the video has no frames");
  first_time_ = ahead_.front()->pts;
  // An edit list may hide the first frames, which then lie before 0.
  if ((ahead_.front()->flags & AV_PKT_FLAG_DISCARD) != 0)
    first_time_ = std::max<std::int64_t>(first_time_, 0);
  decoded_until_ = decoding_time(*ahead_.front());

  const double unit = av_q2d(stream_->time_base);
  const double start = static_cast<double>(first_time_) * unit;
  const bool has_length = stream_->duration > 0 || format_->duration > 0;
  if (stream_->duration > 0) {
    seconds_ = static_cast<double>(stream_->duration) * unit;
  } else if (format_->duration > 0) {
    seconds_ = static_cast<double>(format_->duration) / AV_TIME_BASE - start;
  } else {
    // A live recording does not say how long it is.
    while (const Owned<AVPacket> packet = next()) {
      const double end = static_cast<double>(packet->pts) + static_cast<double>(packet->duration);
      seconds_ = std::max(seconds_, end * unit - start);
    }
  }
  seconds_ = std::max(seconds_, 0.0);
  if (!(seconds_ <= kLongestSeconds && unit > 0 && std::abs(start) / unit < 1e18))
    throw BadImage("the video is over the limit of 100 hours");
  // Matroska's index is read by the first seek.
  if (!has_length || is_named(*format_->iformat, "matroska")) seek(first_time_);
}

std::int64_t Demuxer::span_of(double seconds) const {
  return static_cast<std::int64_t>(seconds / av_q2d(stream_->time_base));
}

std::int64_t Demuxer::time_at(double seconds) const {
  // Matroska rounds times to milliseconds, which must not change the choice of a frame.
  constexpr double kRounding = 0.001;
  return first_time_ + span_of(seconds + kRounding);
}

void Demuxer::read_ahead() {
  while (ahead_.size() < kReorderedPackets) {
    Owned<AVPacket> packet = allocated(av_packet_alloc());
    const int status = av_read_frame(format_.get(), packet.get());
    if (failure_) std::rethrow_exception(failure_);
    if (status == AVERROR_EOF) return;
    if (status < 0) throw BadImage("the video is damaged or cut off");
    if (packet->stream_index != stream_->index || packet->size == 0) continue;
    if ((packet->flags & AV_PKT_FLAG_CORRUPT) != 0) refuse_cut_off();
    if (!has_display_times_ || packet->pts == AV_NOPTS_VALUE) packet->pts = decoding_time(*packet);
    if (packet->pts == AV_NOPTS_VALUE) throw BadImage("the video is damaged: a frame has no time");
    ahead_.push_back(std::move(packet));
  }
}

Owned<AVPacket> Demuxer::next() {
  if (ahead_.empty()) return nullptr;
  Owned<AVPacket> packet = std::move(ahead_.front());
  ahead_.pop_front();
  decoded_until_ = decoding_time(*packet);
  recent_.push_back(packet->pts);
  if (recent_.size() > kReorderedPackets) recent_.pop_front();
  read_ahead();
  return packet;
}

std::optional<std::int64_t> Demuxer::time_after(std::int64_t time) const {
  std::optional<std::int64_t> nearest;
  const auto consider = [&](std::int64_t other) {
    if (other > time && other < nearest.value_or(INT64_MAX)) nearest = other;
  };
  for (const std::int64_t other : recent_) consider(other);
  for (const Owned<AVPacket>& packet : ahead_) consider(packet->pts);
  return nearest;
}

bool Demuxer::has_key_frame_before(std::int64_t time) const {
  const AVIndexEntry* key =
      avformat_index_get_entry_from_timestamp(stream_, time, AVSEEK_FLAG_BACKWARD);
  return key != nullptr && !ahead_.empty() &&
         key->timestamp > std::max(decoded_until_, decoding_time(*ahead_.front()));
}

void Demuxer::seek(std::int64_t time) {
  // An index goes by the times of decoding, so its key frame may be shown too late.
  for (double earlier = 0;; earlier = std::max(0.25, 2 * earlier)) {
    const std::int64_t asked = std::max(first_time_, time - span_of(earlier));
    const int status = av_seek_frame(format_.get(), stream_->index, asked, AVSEEK_FLAG_BACKWARD);
    if (status < 0 && asked == first_time_)
      throw BadImage("the video is damaged: it has no key frame");
    if (status < 0) continue;
    ahead_.clear();
    recent_.clear();
    read_ahead();
    if (!ahead_.empty()) decoded_until_ = decoding_time(*ahead_.front());
    if (asked == first_time_ || (!ahead_.empty() && ahead_.front()->pts <= time)) return;
  }
}

}  // namespace flatout::ffmpeg

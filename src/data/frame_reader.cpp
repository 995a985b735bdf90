#include "data/frame_reader.h"

#include <cmath>
#include <utility>

#include "data/sources/clips.h"

namespace flatout::inline data {

void FrameReader::read(const ClipSource& clips, std::int64_t index, const Request& request,
                       Decoder& decoder, const std::function<void(int)>& visit) {
  decoder.close();
  if (has_video_extension(clips.name(index)))
    return read_video(clips, index, request, decoder, visit);
  const std::vector<std::string> frames = clips.frame_files(index);
  const bool is_folder = frames[0] != clips.name(index);
  if (!is_folder && request.frames > 1) throw BadImage("it is no video, and no folder of frames");
  for (int place = 0; place < request.frames; ++place) {
    const std::string& path = frames[(2 * place + 1) * frames.size() / (2 * request.frames)];
    decoder.close();
    file_.release();
    try {
      decoder.open(clips.files().read(path, file_.get()));
      visit(place);
    } catch (const BadImage& fault) {
      if (!is_folder) throw;
      throw BadImage(path.substr(path.rfind('/') + 1) + ": " + fault.what());
    }
  }
}

void FrameReader::read_video(const ClipSource& clips, std::int64_t index, const Request& request,
                             Decoder& decoder, const std::function<void(int)>& visit) {
  const std::string path = clips.name(index);
  if (std::exchange(continued_, "") != path) video_ = clips.open_video(index);
  const std::optional<Stretch> stretch = clips.stretch_of(index);
  const auto [start, end] = stretch.value_or(Stretch{0, video_->seconds()});
  std::vector<double> times(request.frames);
  for (int place = 0; place < request.frames; ++place)
    times[place] = std::lerp(start, end, (place + 0.5) / request.frames);
  video_->read(times, request.scaling, [&](int place, const ImageView& frame) {
    decoder.open(frame);
    visit(place);
  });
  if (stretch) continued_ = path;
}

void FrameReader::close() {
  file_.release();
  if (continued_.empty()) video_.reset();
}

}  // namespace flatout::inline data

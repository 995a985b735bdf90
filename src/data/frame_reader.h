#pragma once

#include <functional>
#include <string>

#include "data/file_buffer.h"
#include "image/decoder.h"
#include "image/video.h"

namespace flatout::inline data {

class ClipSource;

// Takes frames from clips, for one thread.
class FrameReader {
 public:
  struct Request {
    int frames = 1;
    FrameScaling scaling;  // only for videos
  };

  // Cuts the clip into so many equal parts, opens the frame in the middle of each in `decoder`, and
  // calls visit(place). A short clip repeats frames. The last one stays open. Throws BadImage.
  void read(const ClipSource& clips, std::int64_t index, const Request& request, Decoder& decoder,
            const std::function<void(int)>& visit);

  // After each clip, and after the decoder is closed.
  void close();

 private:
  void read_video(const ClipSource& clips, std::int64_t index, const Request& request,
                  Decoder& decoder, const std::function<void(int)>& visit);

  FileBuffer file_;
  std::unique_ptr<Video> video_;
  std::string continued_;  // its path, if it stays open for its next stretch
};

}  // namespace flatout::inline data

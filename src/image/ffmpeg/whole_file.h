#pragma once

#include "image/video.h"

namespace flatout::ffmpeg {

// True for an AVI or Matroska file that is shorter than its header says. FFmpeg would take it for a
// shorter video.
bool is_cut_off(const SeekableFile& file);

}  // namespace flatout::ffmpeg

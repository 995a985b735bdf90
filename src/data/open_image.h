#pragma once

#include <cstdint>

#include "data/file_buffer.h"
#include "data/frame_reader.h"
#include "data/source.h"
#include "image/decoder.h"
#include "image/resizer.h"

namespace flatout::inline data {

// One thread's tools, with a record's image opened in the decoder.
struct OpenImage {
  OpenImage(const PixelRule& rule, Scrutiny scrutiny) : decoder(rule, scrutiny) {}

  // Of a clip, the middle frame. May wait for memory. Throws BadImage.
  void open(const Source& source, std::int64_t index_in_source) {
    index = index_in_source;
    record = source.read(index, file.get());
    if (record.clips == nullptr) return record.open_in(decoder);
    frames.read(*record.clips, index, {}, decoder, [](int /*place*/) {});
  }

  // Lets other threads have that memory.
  void close() {
    resizer.trim();
    decoder.close();
    frames.close();
    file.release();
  }

  std::int64_t index = 0;  // in the source
  Record record;
  Decoder decoder;
  Resizer resizer;
  FileBuffer file;
  FrameReader frames;
  Buffer scratch;
};

}  // namespace flatout::inline data

#pragma once

#include <memory>

#include "image/image.h"
#include "image/orientation.h"

namespace flatout::inline image {

// Reads a JPEG's header, and then one part of its pixels. Everything is in stored coordinates.
class JpegReader {
 public:
  JpegReader();
  ~JpegReader();

  // `file` must outlive the call to `read`.
  void open(Bytes file);
  ImageSize size() const;
  Orientation orientation() const;
  // Of the decoded rows.
  int channels() const;
  // About what `read` needs besides its buffer.
  std::int64_t working_bytes() const;
  // Sequential, Huffman-coded, and grey or YCbCr: what every decoder reads alike.
  bool is_baseline() const;

  // Decodes `part` of the image as it is when `reduction` (1, 2, 4 or 8) times smaller, with its
  // size rounded up.
  ImageView read(const Rect& part, int reduction, Buffer& buffer);
  // Frees what it keeps between files.
  void release();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flatout::inline image

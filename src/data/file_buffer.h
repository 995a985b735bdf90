#pragma once

#include "image/buffer.h"
#include "image/image_memory.h"

namespace flatout::inline data {

// A thread's buffer for one file after another. A large file waits for its turn at the memory.
class FileBuffer {
 public:
  FileBuffer() {
    buffer_.before_growing = [this](std::size_t bytes) {
      claim_.take(static_cast<std::int64_t>(bytes));
    };
  }

  Buffer& get() { return buffer_; }
  // After each file, so that the next thread gets its turn.
  void release() {
    if (claim_.is_held()) buffer_.trim(0);
    claim_.release();
  }

 private:
  MemoryClaim claim_{MemoryClaim::For::file};
  Buffer buffer_;
};

}  // namespace flatout::inline data

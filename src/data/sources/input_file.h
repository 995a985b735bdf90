#pragma once

#include <cstdint>

#include "image/buffer.h"

namespace flatout {

// An open regular file that holds images. Faults throw BadImage with the cause alone.
class InputFile {
 public:
  explicit InputFile(const char* path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  std::int64_t size() const { return size_; }
  Bytes read(std::int64_t offset, std::int64_t count, Buffer& buffer) const;

 private:
  int descriptor_;
  std::int64_t size_ = 0;
};

}  // namespace flatout

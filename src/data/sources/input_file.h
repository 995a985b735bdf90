#pragma once

#include <cstdint>

#include "image/buffer.h"

namespace flatout::inline data {

// Throws BadImage past the limit for an image's file.
void check_file_size(std::int64_t bytes);

// An open regular file that holds images. Faults throw BadImage with the cause alone.
class InputFile {
 public:
  explicit InputFile(const char* path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  int descriptor() const { return descriptor_; }
  std::int64_t size() const { return size_; }
  Bytes read(std::int64_t offset, std::int64_t count, Buffer& buffer) const;
  // The same without a limit on `count`.
  void read_into(std::uint8_t* out, std::int64_t offset, std::int64_t count) const;
  // A checksum of the stretch's size and of a few kilobytes from its middle.
  std::uint64_t sketch(std::int64_t offset, std::int64_t count, Buffer& buffer) const;
  // True if the file was written to since it was opened.
  bool has_changed() const;

 private:
  int descriptor_;
  std::int64_t size_ = 0;
  std::int64_t written_ = 0;  // in nanoseconds
};

}  // namespace flatout::inline data

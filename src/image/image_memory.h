#pragma once

#include <cstdint>

// The memory for files and pixels on their way into a batch. It is the process's, so all of its
// loaders share one account.

namespace flatout::inline image {

// While it lives, images get their shares of `bytes` at most, and not of the machine's memory.
class ImageMemoryLimit {
 public:
  ImageMemoryLimit(std::int64_t bytes, int threads);
  ~ImageMemoryLimit();
  ImageMemoryLimit(const ImageMemoryLimit&) = delete;
  ImageMemoryLimit& operator=(const ImageMemoryLimit&) = delete;

 private:
  std::int64_t bytes_;
  int threads_;
};

// What large files may take together, and likewise large images' pixels. An image with more pixels
// than that is reduced as it is decoded.
std::int64_t large_images_bytes();
// What a thread may use for one image without a claim, and keep for the next.
std::int64_t small_image_bytes();

// One thread's part of the memory for large files or for large images. A thread that has both
// claims the file's first.
class MemoryClaim {
 public:
  enum class For : std::uint8_t { file, pixels };

  explicit MemoryClaim(For use) : use_(use) {}
  ~MemoryClaim() { release(); }
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;

  // Replaces the claim. Waits until others have left enough, or all. Throws BadImage if `bytes` is
  // over half the limit.
  void take(std::int64_t bytes);
  void release();
  bool is_held() const { return bytes_ > 0; }

 private:
  For use_;
  std::int64_t bytes_ = 0;
};

}  // namespace flatout::inline image

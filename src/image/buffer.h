#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace flatout::inline image {

using Bytes = std::span<const std::uint8_t>;

// Vector code may read this many bytes past the end of any pixels it is given.
constexpr std::size_t kPixelSlack = 64;

// Uninitialised bytes, followed by slack, that are reused from image to image.
class Buffer {
 public:
  // Loses the content.
  std::uint8_t* reset(std::size_t size) {
    if (!data_ || size > capacity_) {
      data_.reset();
      if (before_growing) before_growing(size);
      capacity_ = size + size / 4;
      data_ = std::make_unique_for_overwrite<std::uint8_t[]>(capacity_ + kPixelSlack);
    }
    size_ = size;
    return data_.get();
  }

  // Frees the memory if it is more than `most`.
  void trim(std::size_t most) {
    if (capacity_ <= most + most / 4) return;
    data_.reset();
    size_ = capacity_ = 0;
  }

  std::uint8_t* data() const { return data_.get(); }
  Bytes bytes() const { return {data_.get(), size_}; }

  // Lets the owner wait until there is memory for that many bytes.
  std::function<void(std::size_t)> before_growing;

 private:
  std::unique_ptr<std::uint8_t[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace flatout::inline image

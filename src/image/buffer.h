#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace flatout {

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
      capacity_ = size + size / 4;
      data_ = std::make_unique_for_overwrite<std::uint8_t[]>(capacity_ + kPixelSlack);
    }
    size_ = size;
    return data_.get();
  }

  std::uint8_t* data() const { return data_.get(); }
  Bytes bytes() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<std::uint8_t[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace flatout

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "image/buffer.h"

namespace flatout::inline image {

// Unsigned numbers of up to 4 bytes. The caller has checked that they lie within `bytes`.

inline std::uint32_t little_endian(Bytes bytes, std::size_t offset, std::size_t length) {
  std::uint32_t value = 0;
  for (std::size_t index = length; index-- > 0;) value = value << 8U | bytes[offset + index];
  return value;
}

inline std::uint32_t big_endian(Bytes bytes, std::size_t offset, std::size_t length) {
  std::uint32_t value = 0;
  for (std::size_t index = 0; index < length; ++index) value = value << 8U | bytes[offset + index];
  return value;
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline bool has_text_at(Bytes bytes, std::size_t offset, std::string_view text) {
  return offset <= bytes.size() && as_text(bytes).substr(offset).starts_with(text);
}

}  // namespace flatout::inline image

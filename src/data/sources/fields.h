#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "image/byte_order.h"

namespace flatout::inline data {

// The two kinds of field in our binary files: little-endian 64-bit numbers, and texts that follow
// their length.
static_assert(std::endian::native == std::endian::little);

inline void append_number(std::string& out, std::uint64_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void append_text(std::string& out, std::string_view text) {
  append_number(out, text.size());
  out += text;
}

// Throws std::out_of_range at a field that does not fit.
class FieldReader {
 public:
  explicit FieldReader(Bytes bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  std::string_view text() { return as_text(take(number())); }
  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  Bytes take(std::uint64_t count) {
    if (count > rest_.size()) throw std::out_of_range("a field runs past the end");
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  Bytes rest_;
};

}  // namespace flatout::inline data

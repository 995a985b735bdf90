#include "image/ffmpeg/whole_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "image/byte_order.h"

namespace flatout::ffmpeg {
namespace {

constexpr std::size_t kIdBytes = 4;
constexpr std::size_t kLongestSize = 8;

// Where the Matroska element at `start` ends. Unset if its size is left open, as in a live
// recording, or cannot be read.
std::optional<std::uint64_t> end_of_element(Bytes bytes, std::uint64_t start) {
  if (start + kIdBytes + kLongestSize > bytes.size()) return {};
  const Bytes field = bytes.subspan(start + kIdBytes);
  const std::size_t length = std::countl_zero(field[0]) + 1;
  if (length > kLongestSize) return {};
  std::uint64_t size = field[0] & (0xffU >> length);
  for (const std::uint8_t byte : field.subspan(1, length - 1)) size = size << 8U | byte;
  if (size + 1 == std::uint64_t{1} << (7 * length)) return {};
  return start + kIdBytes + length + size;
}

}  // namespace

bool is_cut_off(const SeekableFile& file) {
  std::array<std::uint8_t, 128> start{};
  file.read(start.data(), 0, std::min<std::int64_t>(file.size, start.size()));
  const auto size = static_cast<std::uint64_t>(file.size);
  if (has_text_at(start, 0, "RIFF")) {
    // Some writers count the header in, and one that streams leaves the size open.
    const std::uint32_t content = little_endian(start, 4, 4);
    return content != UINT32_MAX && content > size;
  }
  if (!has_text_at(start, 0, "\x1a\x45\xdf\xa3")) return false;
  const std::optional<std::uint64_t> segment = end_of_element(start, 0);
  return segment && end_of_element(start, *segment).value_or(0) > size;
}

}  // namespace flatout::ffmpeg

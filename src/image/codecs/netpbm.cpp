#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string_view>

#include "base/arithmetic.h"
#include "image/byte_order.h"
#include "image/codecs/codecs.h"

namespace flatout::inline image {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\v\f";

[[noreturn]] void refuse(const char* cause) {
  throw BadImage(std::string("damaged Netpbm file: ") + cause);
}

// The header, and the samples of the plain kinds, are words between blanks and comments.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  std::string_view next(std::size_t longest = std::string_view::npos) {
    for (;;) {
      drop(rest_.find_first_not_of(kBlanks));
      if (!rest_.starts_with('#')) break;
      drop(rest_.find_first_of("\r\n"));
    }
    if (rest_.empty()) refuse_cut_off();
    std::string_view word = rest_.substr(0, longest);
    word = word.substr(0, word.find_first_of(" \t\r\n\v\f#"));
    drop(word.size());
    return word;
  }

  template <class Number = std::int32_t>
  Number number(std::size_t longest = std::string_view::npos) {
    const std::string_view word = next(longest);
    Number value{};
    const auto read = std::from_chars(word.data(), word.data() + word.size(), value);
    if (read.ec != std::errc() || read.ptr != word.data() + word.size())
      refuse("a number is wrong");
    return value;
  }

  // The `count` bytes after the header's last word.
  Bytes samples(std::size_t count) {
    if (rest_.starts_with('#')) drop(rest_.find_first_of("\r\n"));
    // One blank belongs to the header; programs on Windows write two.
    drop(rest_.starts_with("\r\n") && rest_.size() >= count + 2 ? 2 : 1);
    if (rest_.size() < count) refuse_cut_off();
    return as_bytes(rest_);
  }

  std::size_t bytes_left() const { return rest_.size(); }

 private:
  void drop(std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }

  std::string_view rest_;
};

struct NetpbmHeader {
  char kind = 0;  // the letter after "P"
  RasterLayout layout;
  std::int32_t most = 1;
  bool little_endian = false;

  bool is_plain() const { return kind <= '3'; }
  bool is_bitmap() const { return kind == '1' || kind == '4'; }
  bool is_float() const { return kind == 'f' || kind == 'F'; }
  std::size_t row_samples() const { return std::size_t{1} * layout.size.width * layout.bands; }
  std::size_t row_bytes() const {
    if (is_bitmap()) return divide_up(layout.size.width, 8);
    return row_samples() * (is_float() ? 4 : most > 255 ? 2 : 1);
  }
};

void read_pam_header(Words& words, NetpbmHeader& header) {
  std::int32_t height = 0;
  std::int32_t width = 0;
  std::int32_t bands = 0;
  bool alpha = false;
  for (std::string_view word; (word = words.next()) != "ENDHDR";) {
    if (word == "HEIGHT") height = words.number();
    if (word == "WIDTH") width = words.number();
    if (word == "DEPTH") bands = words.number();
    if (word == "MAXVAL") header.most = words.number();
    alpha |= word.ends_with("_ALPHA");
  }
  if (bands < 1 || bands > kMostBands) refuse("its depth is out of range");
  header.layout = {checked_size(height, width), bands < 3 ? 1 : 3, bands,
                   alpha && bands > 1 && bands != 3 ? bands - 1 : -1};
}

NetpbmHeader read_header(Words& words) {
  NetpbmHeader header{.kind = words.next(2).back()};
  if (header.kind == '7') {
    read_pam_header(words, header);
  } else {
    const std::int32_t width = words.number();
    const bool colour = header.kind == '3' || header.kind == '6' || header.kind == 'F';
    header.layout = {checked_size(words.number(), width), colour ? 3 : 1};
    if (header.is_float()) {
      header.little_endian = words.number<double>() < 0;
    } else if (!header.is_bitmap()) {
      header.most = words.number();
    }
  }
  if (header.most < 1 || header.most > 65535) refuse("its greatest value is out of range");
  if (header.is_float() || header.most > 255) {
    header.layout.type = header.is_float() ? SampleType::f32 : SampleType::u16;
    header.layout.top = static_cast<float>(header.most);
  }
  header.layout.codec_bytes = static_cast<std::int64_t>(4 * header.row_samples());
  return header;
}

std::uint32_t stored_sample(const NetpbmHeader& header, Bytes row, std::size_t index) {
  if (header.is_bitmap()) return (row[index / 8] >> (7 - index % 8)) & 1U;
  if (header.is_float())
    return (header.little_endian ? little_endian : big_endian)(row, 4 * index, 4);
  return header.most > 255 ? big_endian(row, 2 * index, 2) : row[index];
}

void write_sample(const NetpbmHeader& header, std::uint32_t value, std::uint8_t* row,
                  std::size_t index) {
  const auto most = static_cast<std::uint32_t>(header.most);
  if (header.is_float()) {
    reinterpret_cast<float*>(row)[index] = std::bit_cast<float>(value);
  } else if (value > most) {
    refuse("a sample is above its greatest value");
  } else if (most > 255) {
    reinterpret_cast<std::uint16_t*>(row)[index] = static_cast<std::uint16_t>(value);
  } else {
    // A bitmap's ones are ink.
    const std::uint32_t light = header.is_bitmap() ? 1 - value : value;
    row[index] = static_cast<std::uint8_t>((light * 255 + most / 2) / most);
  }
}

}  // namespace

Orientation decode_netpbm(Bytes file, Raster& raster) {
  Words words(as_text(file));
  const NetpbmHeader header = read_header(words);
  const int height = header.layout.size.height;
  if (header.is_plain() && words.bytes_left() < header.row_samples() * height) refuse_cut_off();
  const Bytes samples = header.is_plain() ? Bytes() : words.samples(header.row_bytes() * height);
  raster.start(header.layout);
  std::uint8_t* row = raster.scratch(header.layout.codec_bytes);
  for (int y = 0; y < height; ++y) {
    const Bytes stored = header.is_plain() ? Bytes() : samples.subspan(y * header.row_bytes());
    if (!header.is_plain() && header.most == 255) {
      raster.put_row(stored.data(), y);
      continue;
    }
    for (std::size_t index = 0; index < header.row_samples(); ++index) {
      const std::uint32_t value =
          header.is_plain()
              ? words.number<std::uint32_t>(header.is_bitmap() ? 1 : std::string_view::npos)
              : stored_sample(header, stored, index);
      write_sample(header, value, row, index);
    }
    raster.put_row(row, y);
  }
  return {.mirror_y = header.is_float()};
}

}  // namespace flatout::inline image

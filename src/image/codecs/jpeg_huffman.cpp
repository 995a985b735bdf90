#include "image/codecs/jpeg_huffman.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "image/image.h"

namespace flatout::inline image {
namespace {

constexpr std::uint8_t kEndOfBlock = 64;
// An MCU is decoded before its end is checked: 10 blocks of 64 symbols of 31 bits at most.
constexpr std::size_t kOverrunBytes = 4096;

// The place in a block of each coefficient, walking the diagonals. A damaged run can overshoot by
// 15, and then lands on the last place, as in the library.
constexpr auto kZigzag = [] {
  std::array<std::uint8_t, 64 + 16> places{};
  places.fill(63);
  std::size_t next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 == 1 ? step : diagonal - step;
      const int column = diagonal - row;
      if (row < 8 && column < 8) places[next++] = static_cast<std::uint8_t>(row * 8 + column);
    }
  }
  return places;
}();

}  // namespace

// The library has already refused definitions whose codes do not fit their lengths.
void HuffmanDecoder::Table::build(const JHUFF_TBL& definition, bool is_dc) {
  source = &definition;
  std::uint32_t prefix = 0;
  std::uint32_t place = 0;
  ends[0] = 0;
  for (unsigned length = 1; length <= 16; ++length) {
    firsts[length] = place;
    for (int index = 0; index < definition.bits[length]; ++index, ++place) {
      const unsigned run = definition.huffval[place] >> 4U;
      const unsigned size = definition.huffval[place] & 15U;
      const bool ends_block = !is_dc && size == 0 && run != 15;
      symbols[place] = {static_cast<std::uint8_t>(length + size),
                        static_cast<std::uint8_t>(ends_block ? kEndOfBlock : run + 1),
                        static_cast<std::uint8_t>(length), static_cast<std::uint8_t>(size)};
      if (length <= kLookupBits) {
        std::fill_n(&lookup[prefix >> (16 - kLookupBits)], 1U << (kLookupBits - length),
                    symbols[place]);
      }
      prefix += 1U << (16 - length);
    }
    ends[length] = prefix;
  }
  std::fill(lookup.begin() + (ends[kLookupBits] >> (16 - kLookupBits)), lookup.end(), Symbol{});
}

HuffmanDecoder::Symbol HuffmanDecoder::Table::find_long(std::uint64_t window) const {
  const auto prefix = static_cast<std::uint32_t>(window >> 48U);
  for (unsigned length = kLookupBits + 1; length <= 16; ++length) {
    if (prefix < ends[length]) {
      return symbols[firsts[length] + ((prefix - ends[length - 1]) >> (16 - length))];
    }
  }
  throw BadImage("damaged JPEG: a Huffman code is invalid");
}

// Tops the window up to at least 56 bits.
inline void HuffmanDecoder::Bits::refill() {
  std::uint64_t word = 0;
  std::memcpy(&word, next, sizeof word);
  window |= __builtin_bswap64(word) >> count;
  next += (63 - count) >> 3U;
  count |= 56U;
}

// A symbol leaves at least 25 bits, so the lookup need not wait for the refill.
inline HuffmanDecoder::Symbol HuffmanDecoder::Bits::peek(const Table& table) {
  Symbol symbol = table.lookup[window >> (64 - kLookupBits)];
  refill();
  if (symbol.bits == 0) [[unlikely]] {
    symbol = table.find_long(window);
  }
  return symbol;
}

// A value that starts with a zero bit is negative, and stored as its complement.
inline int HuffmanDecoder::Bits::value(Symbol symbol) const {
  const auto field = static_cast<std::int64_t>(window << symbol.code_bits);
  const std::int64_t negative = ~field >> 63;
  const std::uint64_t magnitude =
      static_cast<std::uint64_t>(field ^ negative) >> 1U >> (63U - symbol.value_bits);
  return static_cast<int>((static_cast<std::int64_t>(magnitude) ^ negative) - negative);
}

inline void HuffmanDecoder::Bits::drop(Symbol symbol) {
  window <<= symbol.bits;
  count -= symbol.bits;
}

// Copies the scan without its stuffed zeros and restart markers, so that reading bits needs no
// test for either.
bool HuffmanDecoder::unstuff(Bytes scan) {
  std::uint8_t* const start = data_.reset(scan.size() + kOverrunBytes);
  std::uint8_t* out = start;
  segment_ends_.clear();
  while (scan.size() >= 2) {
    const void* found = std::memchr(scan.data(), 0xff, scan.size() - 1);
    if (found == nullptr) break;
    const std::size_t plain = static_cast<const std::uint8_t*>(found) - scan.data();
    out = std::copy_n(scan.data(), plain, out);
    const std::uint8_t marker = scan[plain + 1];
    scan = scan.subspan(plain + 2);
    if (marker == 0) {
      *out++ = 0xff;
      continue;
    }
    const bool is_due_restart = marker == JPEG_RST0 + segment_ends_.size() % 8;
    segment_ends_.push_back(out - start);
    if (is_due_restart) continue;
    std::memset(out, 0, kOverrunBytes);
    return marker == JPEG_EOI;
  }
  return false;
}

bool HuffmanDecoder::prepare(jpeg_decompress_struct& info) {
  // A lossless JPEG, which newer libraries read, has no range of coefficients.
  if (info.arith_code || jpeg_has_multiple_scans(&info) || info.Se != DCTSIZE2 - 1) return false;
  const std::int64_t units = std::int64_t{info.MCUs_per_row} * info.MCU_rows_in_scan;
  const std::int64_t interval = info.restart_interval > 0 ? info.restart_interval : units;
  if (!unstuff({info.src->next_input_byte, info.src->bytes_in_buffer}) ||
      std::ssize(segment_ends_) < divide_up(units, interval)) {
    return false;
  }
  for (auto& kind : tables_) {
    for (Table& table : kind) table.source = nullptr;
  }
  const auto table = [&](bool is_dc, int number) {
    Table& found = tables_[is_dc ? 0 : 1][number];
    if (found.source == nullptr) {
      found.build(*(is_dc ? info.dc_huff_tbl_ptrs : info.ac_huff_tbl_ptrs)[number], is_dc);
    }
    return &found;
  };
  blocks_.clear();
  for (const int member : std::span(info.MCU_membership).first(info.blocks_in_MCU)) {
    const jpeg_component_info& component = *info.cur_comp_info[member];
    // At an eighth of the size, a block of full resolution becomes one pixel: its mean.
    const bool one_pixel = info.scale_denom == 8 &&
                           component.h_samp_factor == info.max_h_samp_factor &&
                           component.v_samp_factor == info.max_v_samp_factor;
    blocks_.push_back(
        {table(true, component.dc_tbl_no), table(false, component.ac_tbl_no), member, !one_pixel});
  }
  segment_units_ = interval;
  segments_started_ = units_left_ = column_ = 0;
  columns_ = info.MCUs_per_row;
  return true;
}

void HuffmanDecoder::keep_columns(const jpeg_decompress_struct& info, unsigned left,
                                  unsigned width) {
  const unsigned blocks_across = info.comps_in_scan == 1 ? 1 : info.max_h_samp_factor;
  const unsigned unit_width = blocks_across * DCTSIZE / info.scale_denom;
  first_kept_ = left / unit_width;
  last_kept_ = (left + width - 1) / unit_width;
}

void HuffmanDecoder::start_segment() {
  bits_ = {data_.data() + (segments_started_ == 0 ? 0 : segment_ends_.at(segments_started_ - 1))};
  bits_.refill();
  last_dc_ = {};
  units_left_ = segment_units_;
  ++segments_started_;
}

void HuffmanDecoder::decode_unit(JBLOCKROW* blocks) {
  if (units_left_ == 0) start_segment();
  --units_left_;
  const bool kept = blocks != nullptr && column_ >= first_kept_ && column_ <= last_kept_;
  column_ = column_ + 1 == columns_ ? 0 : column_ + 1;
  Bits bits = bits_;
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    const Block& block = blocks_[index];
    const Table& ac = *block.ac;
    const Symbol difference = bits.peek(*block.dc);
    const unsigned dc = last_dc_[block.component] += bits.value(difference);
    bits.drop(difference);
    JCOEF* out = kept ? static_cast<JCOEF*>(*blocks[index]) : nullptr;
    if (kept) out[0] = static_cast<JCOEF>(dc);
    unsigned last = 0;
    if (kept && block.needs_ac) {
      do {
        const Symbol symbol = bits.peek(ac);
        const int value = bits.value(symbol);
        bits.drop(symbol);
        if (symbol.advance == kEndOfBlock) break;
        last += symbol.advance;
        out[kZigzag[last]] = static_cast<JCOEF>(value);
      } while (last < 63);
    } else {
      do {
        const Symbol symbol = bits.peek(ac);
        bits.drop(symbol);
        last += symbol.advance;
      } while (last < 63);
    }
  }
  bits_ = bits;
  const std::size_t used_bits = (bits.next - data_.data()) * 8 - bits.count;
  if (used_bits > segment_ends_.at(segments_started_ - 1) * 8) {
    throw BadImage("damaged JPEG: its data ends early");
  }
}

}  // namespace flatout::inline image

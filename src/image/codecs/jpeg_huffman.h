#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <vector>

// It needs <cstdio>.
#include <jpeglib.h>

#include "image/buffer.h"

namespace flatout::inline image {

// Entropy decoding for sequential Huffman JPEGs, which is most of the time that a photo takes and
// cannot be skipped above or beside a crop. It gives the library's coefficients, but has no branch
// within a block that depends on the data, and stores nothing for blocks that are not needed.
class HuffmanDecoder {
 public:
  // After jpeg_start_decompress. False if the file is of another kind or its scan does not end
  // properly; the library's own decoder deals with those.
  bool prepare(jpeg_decompress_struct& info);
  // After `prepare`: only these columns of the output will be read.
  void keep_columns(const jpeg_decompress_struct& info, unsigned left, unsigned width);
  // Decodes the next MCU into zeroed `blocks`, or passes over it if they are null. Throws BadImage.
  void decode_unit(JBLOCKROW* blocks);

 private:
  static constexpr unsigned kLookupBits = 10;

  struct Symbol {
    std::uint8_t bits;  // of the code and the value together; 0: the code is longer than the lookup
    std::uint8_t advance;  // coefficients passed, or 64 for the end of the block
    std::uint8_t code_bits;
    std::uint8_t value_bits;
  };

  struct Table {
    void build(const JHUFF_TBL& definition, bool is_dc);
    Symbol find_long(std::uint64_t window) const;

    const JHUFF_TBL* source = nullptr;
    std::array<Symbol, 1U << kLookupBits> lookup;
    std::array<Symbol, 256> symbols;       // in the order of their codes
    std::array<std::uint32_t, 17> ends;    // by length: the first 16-bit prefix past its codes
    std::array<std::uint32_t, 17> firsts;  // by length: its first place in `symbols`
  };

  struct Block {
    const Table* dc;
    const Table* ac;
    int component;
    bool needs_ac;
  };

  struct Bits {
    void refill();
    Symbol peek(const Table& table);
    int value(Symbol symbol) const;
    void drop(Symbol symbol);

    const std::uint8_t* next = nullptr;
    std::uint64_t window = 0;  // from the top bit down
    unsigned count = 0;
  };

  bool unstuff(Bytes scan);
  void start_segment();

  Buffer data_;
  std::vector<std::size_t> segment_ends_;
  std::array<std::array<Table, NUM_HUFF_TBLS>, 2> tables_;
  std::vector<Block> blocks_;
  std::array<unsigned, MAX_COMPS_IN_SCAN> last_dc_{};
  Bits bits_;
  std::size_t segments_started_ = 0;
  std::size_t segment_units_ = 0;
  std::size_t units_left_ = 0;
  unsigned columns_ = 0;
  unsigned column_ = 0;
  unsigned first_kept_ = 0;
  unsigned last_kept_ = 0;
};

}  // namespace flatout::inline image

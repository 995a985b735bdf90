#include "image/codecs/jpeg_coefficients.h"

#include <bit>
#include <cstring>

#include "image/image.h"

namespace flatout::inline image {

jvirt_barray_ptr SparseCoefficients::add_array(JDIMENSION blocks_per_row, JDIMENSION rows) {
  arrays_.push_back({blocks_per_row, std::vector<Row>(rows)});
  return reinterpret_cast<jvirt_barray_ptr>(&arrays_.back());
}

JBLOCKARRAY SparseCoefficients::access(jvirt_barray_ptr array, JDIMENSION first_row,
                                       JDIMENSION rows, bool writable) {
  Array& own = *reinterpret_cast<Array*>(array);
  if (std::size_t{first_row} + rows > own.rows.size()) {
    throw BadImage("damaged JPEG: a scan lies outside the image");
  }
  if (own.is_written) own.pack_window();
  own.first_row = first_row;
  own.is_written = writable;
  own.window_rows.resize(rows);
  own.unpack_window();
  return own.window_rows.data();
}

void SparseCoefficients::Array::pack_window() {
  constexpr int kAtOnce = 4;  // most coefficients are zero, and are passed over in fours
  gathered.resize(blocks_per_row * DCTSIZE2);
  const JCOEF* block = window.data();
  for (std::size_t index = 0; index < window_rows.size(); ++index) {
    Row& row = rows[first_row + index];
    row.places.assign(blocks_per_row, 0);
    JCOEF* out = gathered.data();
    for (std::uint64_t& places : row.places) {
      for (int first = 0; first < DCTSIZE2; first += kAtOnce) {
        std::uint64_t any = 0;
        std::memcpy(&any, block + first, sizeof any);
        for (int place = first; any != 0 && place < first + kAtOnce; ++place) {
          const std::uint64_t kept = block[place] != 0 ? 1 : 0;
          *out = block[place];
          out += kept;
          places |= kept << place;
        }
      }
      block += DCTSIZE2;
    }
    row.values.assign(gathered.data(), out);
  }
}

void SparseCoefficients::Array::unpack_window() {
  window.assign(window_rows.size() * blocks_per_row * DCTSIZE2, 0);
  for (std::size_t index = 0; index < window_rows.size(); ++index) {
    JCOEF* block = &window[index * blocks_per_row * DCTSIZE2];
    window_rows[index] = reinterpret_cast<JBLOCKROW>(block);
    const Row& row = rows[first_row + index];
    const JCOEF* value = row.values.data();
    for (std::uint64_t places : row.places) {
      for (; places != 0; places &= places - 1) block[std::countr_zero(places)] = *value++;
      block += DCTSIZE2;
    }
  }
}

}  // namespace flatout::inline image

#pragma once

#include <cstdint>
#include <cstdio>
#include <deque>
#include <vector>

// It needs <cstdio>.
#include <jpeglib.h>

namespace flatout::inline image {

// A JPEG of several scans needs all its coefficients at once, in up to 6 bytes a pixel. This stands
// in for the library's arrays and keeps only those that are not zero, which changes no pixel.
class SparseCoefficients {
 public:
  jvirt_barray_ptr add_array(JDIMENSION blocks_per_row, JDIMENSION rows);
  // The rows stay valid until the next call for that array.
  static JBLOCKARRAY access(jvirt_barray_ptr array, JDIMENSION first_row, JDIMENSION rows,
                            bool writable);
  void clear() { arrays_.clear(); }

 private:
  struct Row {
    std::vector<std::uint64_t> places;  // for each block, a bit for each coefficient that is kept
    std::vector<JCOEF> values;
  };

  struct Array {
    void pack_window();
    void unpack_window();

    std::size_t blocks_per_row;
    std::vector<Row> rows;
    // The rows that the library is working on.
    std::size_t first_row = 0;
    bool is_written = false;
    std::vector<JCOEF> window;
    std::vector<JBLOCKROW> window_rows;
    std::vector<JCOEF> gathered;
  };

  std::deque<Array> arrays_;
};

}  // namespace flatout::inline image

#include "data/sources/pack.h"

#include "data/checksum.h"
#include "data/sources/fields.h"
#include "data/sources/pack_format.h"
#include "fuzz.h"
#include "read_all.h"

void flatout::testing::fuzz_one(std::string input) {
  // A mutated index would never get past its checksum.
  if (input.size() >= kPackFooterBytes) {
    const std::size_t end = input.size() - kPackFooterBytes;
    const std::uint64_t start = FieldReader(as_bytes(input).subspan(end)).number();
    if (start <= end) {
      input.resize(end + sizeof start);
      append_number(input, checksum(as_bytes(input).subspan(start, end - start)));
    }
  }
  read_all(open_pack(fuzz_folder().write("data.pack", input), quiet_opening()));
}

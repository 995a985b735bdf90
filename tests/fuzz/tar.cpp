#include "data/sources/tar.h"

#include <fmt/core.h>

#include <numeric>

#include "fuzz.h"
#include "image/byte_order.h"
#include "read_all.h"

void flatout::testing::fuzz_one(std::string input) {
  // A mutated header would never get past its checksum.
  for (std::size_t at = 0; at + 512 <= input.size(); at += 512) {
    if (input.compare(at + 257, 5, "ustar") != 0) continue;
    input.replace(at + 148, 8, 8, ' ');
    const Bytes header = as_bytes(input).subspan(at, 512);
    input.replace(at + 148, 6,
                  fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0)));
  }
  Opening opening = quiet_opening();
  read_all(open_tar_shards({fuzz_folder().write("shard.tar", input)}, opening));
}

#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace flatout::inline data {

struct TarHeader {
  enum class Kind : std::uint8_t { file, sparse_file, hard_link, symbolic_link, other };

  Kind kind = Kind::other;
  std::string name;
  std::string link;
  std::int64_t offset = 0;  // of a file's content
  std::int64_t size = 0;
};

// What the module that holds libarchive offers. It hands over the headers of the open file until
// `take` returns false. If it cannot reach the end, it sets `damage`.
using ListTar = void(int descriptor, std::int64_t file_size,
                     const std::function<bool(const TarHeader&)>& take, std::string& damage);

}  // namespace flatout::inline data

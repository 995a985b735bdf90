#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "image/buffer.h"

namespace flatout::inline data {

// A file without a name in the user's cache folder, or else the temporary one, for what has to be
// unpacked before it can be read at random. It ends with the process, however that dies.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  // Returns where the bytes start. Any thread may call it.
  std::int64_t append(Bytes bytes);
  // A path by which this process can open it.
  std::string path() const;

 private:
  std::string folder_;
  int descriptor_ = -1;
  std::mutex mutex_;
  std::int64_t size_ = 0;
};

}  // namespace flatout::inline data

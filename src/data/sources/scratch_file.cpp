#include "data/sources/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/error.h"
#include "base/files.h"

namespace flatout::inline data {

namespace fs = std::filesystem;

ScratchFile::ScratchFile() {
  std::error_code unusable;
  // The temporary folder comes second because it is often held in memory.
  for (const fs::path& folder : {cache_folder(), fs::temp_directory_path(unusable)}) {
    if (folder.empty()) continue;
    fs::create_directories(folder, unusable);
    std::string name = folder / ".flatout-scratch-XXXXXX";
    folder_ = folder;
    descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) continue;
    ::unlink(name.c_str());
    return;
  }
  fail("there is no folder to unpack the data in; set XDG_CACHE_HOME to one that can be written");
}

ScratchFile::~ScratchFile() { ::close(descriptor_); }

std::int64_t ScratchFile::append(Bytes bytes) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t start = size_;
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      fail("cannot unpack the data in {}: {}; set XDG_CACHE_HOME to a folder with more room",
           folder_, std::generic_category().message(errno));
    }
    size_ += written;
    bytes = bytes.subspan(written);
  }
  return start;
}

std::string ScratchFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

}  // namespace flatout::inline data

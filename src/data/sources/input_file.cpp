#include "data/sources/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "data/checksum.h"
#include "image/image.h"

namespace flatout::inline data {
namespace {

constexpr std::int64_t kLargestImageFile = 2'000'000'000;

[[noreturn]] void refuse(int error) {
  const std::string cause = std::generic_category().message(error);
  // These say nothing about the file, so skipping it would hide the real fault.
  if (error == EMFILE || error == ENFILE || error == ENOMEM) fail("{}", cause);
  throw BadImage("cannot be read: " + cause);
}

std::int64_t time_written(const struct stat& status) {
  // Wraps rather than overflows, for clocks that were set absurdly.
  return static_cast<std::int64_t>(status.st_mtim.tv_sec * 1'000'000'000ULL +
                                   status.st_mtim.tv_nsec);
}

}  // namespace

void check_file_size(std::int64_t bytes) {
  if (bytes > kLargestImageFile) throw BadImage("the file is over the limit of 2 GB");
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const char* path)
    : descriptor_(::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (descriptor_ < 0) {
    const int error = errno;
    if (error != ENOENT) refuse(error);
    throw BadImage(::lstat(path, &status) == 0 ? "dead link" : "the file does not exist");
  }
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    throw BadImage("not a regular file");
  }
  size_ = status.st_size;
  written_ = time_written(status);
}

InputFile::~InputFile() { ::close(descriptor_); }

Bytes InputFile::read(std::int64_t offset, std::int64_t count, Buffer& buffer) const {
  check_file_size(count);
  read_into(buffer.reset(count), offset, count);
  return buffer.bytes();
}

void InputFile::read_into(std::uint8_t* out, std::int64_t offset, std::int64_t count) const {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t got = ::pread(descriptor_, out + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) refuse(errno);
    if (got == 0) throw BadImage("the file is cut off");
    done += got;
  }
}

std::uint64_t InputFile::sketch(std::int64_t offset, std::int64_t count, Buffer& buffer) const {
  const std::int64_t taken = std::min<std::int64_t>(count, 4096);
  return checksum(read(offset + (count - taken) / 2, taken, buffer)) + count;
}

bool InputFile::has_changed() const {
  struct stat status {};
  return ::fstat(descriptor_, &status) != 0 || status.st_size != size_ ||
         time_written(status) != written_;
}

}  // namespace flatout::inline data

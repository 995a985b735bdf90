#include "data/sources/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "image/image.h"

namespace flatout {
namespace {

constexpr std::int64_t kLargestImageFile = 2'000'000'000;

[[noreturn]] void refuse(int error) {
  const std::string cause = std::generic_category().message(error);
  // These say nothing about the file, so skipping it would hide the real fault.
  if (error == EMFILE || error == ENFILE || error == ENOMEM) fail("{}", cause);
  throw BadImage("cannot be read: " + cause);
}

}  // namespace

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
}

InputFile::~InputFile() { ::close(descriptor_); }

Bytes InputFile::read(std::int64_t offset, std::int64_t count, Buffer& buffer) const {
  if (count > kLargestImageFile) throw BadImage("the file is over the limit of 2 GB");
  std::uint8_t* out = buffer.reset(count);
  for (std::int64_t done = 0; done < count;) {
    const ssize_t got = ::pread(descriptor_, out + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) refuse(errno);
    if (got == 0) throw BadImage("the file is cut off");
    done += got;
  }
  return buffer.bytes();
}

}  // namespace flatout

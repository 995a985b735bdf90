#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace flatout::inline base {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_writing(const std::filesystem::path& path) {
  if (errno == ENOENT || errno == EACCES || errno == EROFS || errno == ENOTDIR || errno == EISDIR) {
    reject("cannot write {}: {}; choose a file in a folder you can write to", path.string(),
           last_error());
  }
  fail("cannot write {}: {}; free some space or choose another place", path.string(), last_error());
}

// In a process whose standard error is closed, messages would otherwise go into the file.
int open_for_writing(const std::filesystem::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = ::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(descriptor);
  return moved;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

constexpr const char* kOwnDescriptors = "/proc/self/fd";

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    reject("cannot open {}: {}; check the path and its permissions", path.string(), last_error());
  }
  struct stat status {};
  std::string problem;
  if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    problem = "it is not a regular file; give the path of a file";
  } else if (status.st_size > 0) {
    size_ = static_cast<std::size_t>(status.st_size);
    void* mapped = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapped == MAP_FAILED) problem = last_error();
    data_ = static_cast<std::uint8_t*>(mapped);
  }
  ::close(descriptor);
  if (!problem.empty()) reject("cannot read {}: {}", path.string(), problem);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const MappedFile file(path);
  if (file.bytes().size() > max_bytes) {
    reject("{} has {} bytes, but the limit for such a file is {}; check that it is the right file",
           path.string(), file.bytes().size(), max_bytes);
  }
  return {file.bytes().begin(), file.bytes().end()};
}

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      temporary_(folder_of(path_) /
                 fmt::format(".flatout-{:08x}.partial", std::random_device()())) {
  // A file without a name goes when its writer dies. Network file systems have no such files.
  if (::access(kOwnDescriptors, X_OK) == 0)
    descriptor_ = open_for_writing(folder_of(path_), O_TMPFILE);
  named_ = descriptor_ < 0;
  if (named_) descriptor_ = open_for_writing(temporary_, O_CREAT | O_EXCL);
  if (descriptor_ < 0) fail_writing(path_);
  // What its owner made private stays so.
  if (struct stat old{}; ::stat(path_.c_str(), &old) == 0)
    ::fchmod(descriptor_, old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (named_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(const void* data, std::size_t size) {
  if (!write_all(descriptor_, {static_cast<const char*>(data), size})) fail_writing(path_);
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0) fail_writing(path_);
  const std::string nameless = fmt::format("{}/{}", kOwnDescriptors, descriptor_);
  named_ = named_ || ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, temporary_.c_str(),
                              AT_SYMLINK_FOLLOW) == 0;
  if (!named_ || ::rename(temporary_.c_str(), path_.c_str()) != 0) fail_writing(path_);
  named_ = false;
  ::close(std::exchange(descriptor_, -1));
  // The file is whole by now, and some file systems cannot sync a folder.
  const int folder = ::open(folder_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    ::fsync(folder);
    ::close(folder);
  }
}

void remove_partial_files(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(".flatout-") && name.ends_with(".partial"))
      std::filesystem::remove(entry, ignored);
  }
}

// On a file system without locks, the work goes on without one.
FolderLock::FolderLock(const std::filesystem::path& folder)
    : descriptor_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      held_by_another_(::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::filesystem::path cache_folder() {
  for (const auto& [name, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const char* top = std::getenv(name);
    if (top != nullptr && top[0] == '/') return std::filesystem::path(top) / below / "flatout";
  }
  return {};
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content.data(), content.size());
  file.commit();
}

void append_to_file(const std::filesystem::path& path, std::string_view content) {
  const int descriptor = open_for_writing(path, O_APPEND);
  if (descriptor < 0) fail_writing(path);
  const off_t size = ::lseek(descriptor, 0, SEEK_END);
  const bool whole = write_all(descriptor, content);
  const int cause = errno;
  if (!whole) std::ignore = ::ftruncate(descriptor, size);
  ::close(descriptor);
  errno = cause;
  if (!whole) fail_writing(path);
}

}  // namespace flatout::inline base

#include "base/files.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "support/errors.h"
#include "support/files.h"

namespace flatout {
namespace {

using ::testing::HasSubstr;

TEST(AtomicFile, LeavesTheOldFileAloneUntilCommitted) {
  const testing::TemporaryFolder folder;
  const auto path = folder.write("file", "old");
  AtomicFile(path).write("new", 3);
  EXPECT_EQ(read_file(path, 10), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  write_file(path, "new");
  EXPECT_EQ(read_file(path, 10), "new");
}

TEST(AtomicFile, KeepsAPrivateFilePrivate) {
  using std::filesystem::perms;
  const testing::TemporaryFolder folder;
  const auto path = folder.write("file", "old");
  std::filesystem::permissions(path, perms::owner_read | perms::owner_write);
  write_file(path, "new");
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST(AtomicFile, TakesNoMessagesWhileStandardErrorIsClosed) {
  const testing::TemporaryFolder folder;
  const int kept = ::dup(STDERR_FILENO);
  ::close(STDERR_FILENO);
  AtomicFile file(folder.path() / "file");
  const ssize_t written = ::write(STDERR_FILENO, "warning", 7);
  ::dup2(kept, STDERR_FILENO);
  ::close(kept);
  file.write("content", 7);
  file.commit();
  EXPECT_EQ(written, -1);
  EXPECT_EQ(read_file(folder.path() / "file", 100), "content");
}

TEST(PartialFiles, AreRemovedOnlyIfTheyAreOurs) {
  const testing::TemporaryFolder folder;
  const auto ours = folder.write(".flatout-0123abcd.partial", "half");
  const auto theirs = folder.write(".thesis.docx.partial", "years");
  remove_partial_files(folder.path());
  EXPECT_FALSE(std::filesystem::exists(ours));
  EXPECT_EQ(read_file(theirs, 10), "years");
}

TEST(ReadFile, NamesTheCause) {
  const testing::TemporaryFolder folder;
  EXPECT_THAT(testing::error_of([&] { read_file(folder.path() / "x", 9); }), HasSubstr("No such"));
  EXPECT_THAT(testing::error_of([&] { read_file(folder.path(), 9); }), HasSubstr("not a regular"));
  EXPECT_THAT(testing::error_of([&] { read_file(folder.write("x", "abc"), 2); }),
              HasSubstr("limit"));
}

}  // namespace
}  // namespace flatout

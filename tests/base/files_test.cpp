#include "base/files.h"

#include <gmock/gmock.h>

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

TEST(ReadFile, NamesTheCause) {
  const testing::TemporaryFolder folder;
  EXPECT_THAT(testing::error_of([&] { read_file(folder.path() / "x", 9); }), HasSubstr("No such"));
  EXPECT_THAT(testing::error_of([&] { read_file(folder.path(), 9); }), HasSubstr("not a regular"));
  EXPECT_THAT(testing::error_of([&] { read_file(folder.write("x", "abc"), 2); }),
              HasSubstr("limit"));
}

}  // namespace
}  // namespace flatout

#include "report/event_file.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstring>

#include "base/files.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::vector<fs::path> files_in(const TemporaryFolder& folder) {
  return {fs::directory_iterator(folder.path()), {}};
}

std::string only_file(const TemporaryFolder& folder) {
  EXPECT_EQ(files_in(folder).size(), 1);
  return read_file(files_in(folder).at(0), 1 << 20);
}

// Each record's event without its time. TensorBoard's reader checks the rest, in test_report.py.
std::vector<std::string> events_of(std::string_view file) {
  constexpr std::size_t kHeader = 12, kTime = 9, kChecksum = 4;
  std::vector<std::string> events;
  while (file.size() >= kHeader) {
    std::uint64_t length = 0;
    std::memcpy(&length, file.data(), sizeof length);
    events.emplace_back(file.substr(kHeader + kTime, length - kTime));
    file = file.substr(kHeader + length + kChecksum);
  }
  EXPECT_TRUE(file.empty());
  return events;
}

std::vector<std::string> events_written_at_once(const History& history) {
  const TemporaryFolder folder;
  EventFile(folder.path()).update(history);
  return events_of(only_file(folder));
}

// Stands in for a full disk: a write stops at the limit, and the next one fails.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(std::size_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST(EventFile, AppendsEachPointOnce) {
  const TemporaryFolder folder;
  EventFile file(folder.path());
  History history{.training = {{1, 2.5}}};
  file.update(history);
  const std::string before = only_file(folder);
  file.update(history);
  EXPECT_EQ(only_file(folder), before);

  history.training.push_back({2, 1.5});
  history.validation.push_back({2, 1.75, 0.5});
  file.update(history);
  EXPECT_TRUE(only_file(folder).starts_with(before));
  EXPECT_EQ(events_of(only_file(folder)).size(), 2 + 3);
  EXPECT_EQ(events_of(only_file(folder)), events_written_at_once(history));
}

TEST(EventFile, GoesOnFromWhereAFullDiskStoppedIt) {
  for (const std::size_t room : {0, 5, 12, 40, 200}) {
    const TemporaryFolder folder;
    EventFile file(folder.path());
    History history{.training = {{1, 2.5}, {2, 2}}};
    const std::size_t most = only_file(folder).size() + room;
    const std::string error = error_of<std::runtime_error>([&] {
      const FileSizeLimit limit(most);
      file.update(history);
    });
    EXPECT_THAT(error, HasSubstr("cannot write"));
    const std::string seen_by_a_reader = only_file(folder);

    history.validation.push_back({2, 1.75, 0.5});
    file.update(history);
    EXPECT_TRUE(only_file(folder).starts_with(seen_by_a_reader));
    EXPECT_EQ(events_of(only_file(folder)), events_written_at_once(history));
  }
}

TEST(EventFile, ReplacesOnlyItsOwnEarlierFilesAndSortsAfterThem) {
  const TemporaryFolder folder;
  const EventFile first(folder.path());
  const fs::path earlier = files_in(folder).at(0);
  const EventFile second(folder.path());
  ASSERT_EQ(files_in(folder).size(), 1);
  EXPECT_GT(files_in(folder)[0], earlier);

  const fs::path foreign = folder.write("events.out.tfevents.1700000000.host.1.0", "");
  const EventFile third(folder.path());
  EXPECT_TRUE(fs::exists(foreign));
  EXPECT_EQ(files_in(folder).size(), 2);
}

}  // namespace
}  // namespace flatout::testing

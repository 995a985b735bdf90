#include "report/event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>

#include "base/error.h"
#include "report/event_records.h"

namespace flatout::inline report {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr std::string_view kSuffix = ".flatout";

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void remove_event_files(const fs::path& folder) {
  // One that stays only makes TensorBoard read the history twice.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) fs::remove(entry.path(), ignored);
  }
}

}  // namespace

// A live TensorBoard moves on only to a file whose name sorts later, hence the fine time.
EventFile::EventFile(const fs::path& folder, bool multi_label)
    : path_(folder / fmt::format("{}{:.6f}{}", kPrefix, now(), kSuffix)),
      multi_label_(multi_label),
      unwritten_(opening_records(now())) {
  remove_event_files(folder);
  flush();
}

void EventFile::update(const History& history) {
  const double time = now();
  for (; training_written_ < history.training.size(); ++training_written_) {
    const TrainingPoint& point = history.training[training_written_];
    unwritten_ += scalars_record(time, point.step,
                                 {{"train/loss", point.loss},
                                  {multi_label_ ? "train/exact_match" : "train/top1", point.top1},
                                  {"train/learning_rate", point.learning_rate},
                                  {"train/images_per_second", point.images_per_second},
                                  {"train/data_wait", point.data_wait}});
  }
  for (; validation_written_ < history.validation.size(); ++validation_written_) {
    const ValidationPoint& point = history.validation[validation_written_];
    unwritten_ += scalars_record(
        time, point.step,
        {{"val/loss", point.loss}, {multi_label_ ? "val/map" : "val/top1", point.top1}});
  }
  flush();
}

void EventFile::flush() {
  if (unwritten_.empty()) return;
  const int descriptor = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  int error = descriptor < 0 ? errno : 0;
  while (error == 0 && !unwritten_.empty()) {
    const ssize_t written = ::write(descriptor, unwritten_.data(), unwritten_.size());
    if (written >= 0) {
      unwritten_.erase(0, static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (descriptor >= 0) ::close(descriptor);
  if (error != 0) {
    fail("cannot write {}: {}; free some space or choose another place", path_.string(),
         std::generic_category().message(error));
  }
}

}  // namespace flatout::inline report

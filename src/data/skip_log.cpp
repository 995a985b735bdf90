#include "data/skip_log.h"

#include <algorithm>

#include "base/error.h"

namespace flatout {

// In a small set, a few bad files are a large share.
constexpr std::int64_t kAlwaysAllowed = 20;

SkipLog::SkipLog(Samples samples, const DataOptions& options, Observer& observer)
    : samples_(std::move(samples)),
      strict_(options.strict),
      allowed_(std::max(
          kAlwaysAllowed,
          static_cast<std::int64_t>(options.max_skipped * static_cast<double>(samples_.size())))),
      observer_(observer) {}

void SkipLog::add(std::int64_t sample, const std::string& reason) {
  if (!reasons_.emplace(sample, reason).second) return;
  const std::string fault = samples_.name(sample) + ": " + reason;
  if (strict_) reject("{}; repair or remove it, or leave out --strict to skip it", fault);
  if (std::ssize(reasons_) == samples_.size()) reject("no image can be read. {}", fault);
  if (std::ssize(reasons_) > allowed_) {
    reject(
        "more than {} of the {} images cannot be read; list them with `flatout data check`, or "
        "raise --max-skipped. The last was {}",
        allowed_, samples_.size(), fault);
  }
  observer_.warning("skipped " + fault);
}

std::vector<SkippedFile> SkipLog::list() const {
  std::vector<SkippedFile> files;
  files.reserve(reasons_.size());
  for (const auto& [sample, reason] : reasons_) files.push_back({samples_.name(sample), reason});
  return files;
}

}  // namespace flatout

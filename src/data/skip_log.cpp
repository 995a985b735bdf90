#include "data/skip_log.h"

#include "base/error.h"
#include "data/source.h"
#include "data/unsupported.h"

namespace flatout::inline data {

SkipLog::SkipLog(Samples samples, const DataOptions& options, Observer& observer,
                 bool needs_every_class)
    : samples_(std::move(samples)),
      strict_(options.strict),
      needs_every_class_(needs_every_class),
      allowed_(allowed_skips(samples_, options)),
      told_of_unsupported_(check_for_unsupported(samples_, options, observer)),
      observer_(observer) {}

void SkipLog::add(std::int64_t sample, const std::string& reason) {
  if (reasons_.contains(sample)) return;
  // The name says more than a decoder that took the file for something else.
  const Format format = named_format(samples_, sample);
  reasons_[sample] = is_unsupported(format) ? unsupported_reason(format) : reason;
  const std::string fault = samples_.name(sample) + ": " + reasons_[sample];
  if (strict_) reject("{}; repair or remove it, or leave out --strict to skip it", fault);
  if (std::ssize(reasons_) == samples_.size()) throw UnreadableImages(fault, list());
  if (std::ssize(reasons_) > allowed_) {
    reject(
        "more than {} of the {} images cannot be read; list them with `flatout data check`, or "
        "raise --max-skipped. The last was {}",
        allowed_, samples_.size(), fault);
  }
  if (needs_every_class_ && !samples_.is_multi_label()) count_against_class(sample, fault);
  if (!told_of_unsupported_ || !is_unsupported(format)) observer_.warning("skipped " + fault);
}

void SkipLog::count_against_class(std::int64_t sample, const std::string& fault) {
  const Source& source = samples_.source();
  if (left_in_class_.empty()) {
    left_in_class_.resize(source.class_ids().size());
    for (std::int64_t other = 0; other < samples_.size(); ++other) {
      ++left_in_class_[source.class_of(samples_.index_in_source(other))];
    }
  }
  const int own = source.class_of(samples_.index_in_source(sample));
  if (--left_in_class_[own] > 0) return;
  reject(
      "no training image of the class {} can be read; mend or remove that class. The last was {}",
      source.class_ids()[own], fault);
}

std::vector<SkippedFile> SkipLog::list() const {
  std::vector<SkippedFile> files;
  files.reserve(reasons_.size());
  for (const auto& [sample, reason] : reasons_) files.push_back({samples_.name(sample), reason});
  return files;
}

}  // namespace flatout::inline data

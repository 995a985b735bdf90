#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "data/samples.h"
#include "flatout/observer.h"

namespace flatout::inline data {

// None of the samples could be read.
class UnreadableImages : public InputError {
 public:
  UnreadableImages(const std::string& last_fault, std::vector<SkippedFile> all)
      : InputError("no image can be read. " + last_fault), files(std::move(all)) {}

  std::vector<SkippedFile> files;
};

// The samples that could not be read, and the rule for when that ends the job.
class SkipLog {
 public:
  // Rejects the data at once if its names show that too much of it cannot be read.
  SkipLog(Samples samples, const DataOptions& options, Observer& observer,
          bool needs_every_class = false);

  // Warns the first time it hears of a sample. Rejects the data if it is one too many.
  void add(std::int64_t sample, const std::string& reason);
  std::vector<SkippedFile> list() const;

 private:
  void count_against_class(std::int64_t sample, const std::string& fault);

  Samples samples_;
  bool strict_;
  bool needs_every_class_;
  std::int64_t allowed_;
  bool told_of_unsupported_;
  std::vector<std::int64_t> left_in_class_;  // counted at the first fault
  Observer& observer_;
  std::map<std::int64_t, std::string> reasons_;
};

}  // namespace flatout::inline data

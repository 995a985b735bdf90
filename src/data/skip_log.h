#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/samples.h"
#include "flatout/observer.h"

namespace flatout {

// The samples that could not be read, and the rule for when that ends the job.
class SkipLog {
 public:
  SkipLog(Samples samples, const DataOptions& options, Observer& observer);

  // Warns the first time it hears of a sample. Rejects the data if it is one too many.
  void add(std::int64_t sample, const std::string& reason);
  std::vector<SkippedFile> list() const;

 private:
  Samples samples_;
  bool strict_;
  std::int64_t allowed_;
  Observer& observer_;
  std::map<std::int64_t, std::string> reasons_;
};

}  // namespace flatout

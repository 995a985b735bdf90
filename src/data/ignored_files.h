#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout::inline data {

// Files among the data that are not samples, by reason.
class IgnoredFiles {
 public:
  // For what nobody expects to be a sample, such as a licence.
  void add(const std::string& path, const std::string& reason);
  // For what was probably meant as one.
  void add_lost(const std::string& path, const std::string& reason);

  // One warning for each reason that lost files, with their count and first few names. Repeats
  // none.
  void warn(Observer& observer);
  // At most 10,000 for each reason.
  std::vector<SkippedFile> list() const;

 private:
  struct Group {
    std::int64_t count = 0;
    bool needs_warning = false;
    std::vector<std::string> paths;
  };

  std::map<std::string, Group> groups_;
};

// The first few of `count` names, separated by commas, and how many more there are.
std::string list_some(const std::vector<std::string>& names, std::int64_t count);
std::string list_some(const std::vector<std::string>& names);

}  // namespace flatout::inline data

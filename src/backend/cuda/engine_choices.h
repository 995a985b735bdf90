#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace flatout::cuda {

// Which candidate timed best for each convolution, kept in the cache folder for one card, driver
// and cuDNN. It only saves time, so a file that cannot be read or written is passed over.
class EngineChoices {
 public:
  explicit EngineChoices(const std::string& setting);

  std::optional<int> find(const std::string& problem) const;
  // The remark is for people who read the file.
  void add(const std::string& problem, int candidate, const std::string& remark);

 private:
  std::filesystem::path path_;
  std::map<std::string, int> choices_;
};

}  // namespace flatout::cuda

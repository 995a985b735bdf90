#include "backend/cuda/engine_choices.h"

#include <fmt/core.h>

#include <fstream>

#include "base/files.h"
#include "base/random.h"

namespace flatout::cuda {

EngineChoices::EngineChoices(const std::string& setting) {
  const std::filesystem::path cache = cache_folder();
  if (cache.empty()) return;
  path_ = cache / "cudnn" / fmt::format("{:016x}.txt", Random(setting, {}).bits());
  std::ifstream file(path_);
  int candidate = 0;
  for (std::string problem; file >> candidate >> std::ws && std::getline(file, problem);) {
    // A line without a remark is from a time when fewer engines were tried.
    if (const std::size_t end = problem.find('\t'); end != std::string::npos)
      choices_[problem.substr(0, end)] = candidate;
  }
}

std::optional<int> EngineChoices::find(const std::string& problem) const {
  const auto found = choices_.find(problem);
  return found != choices_.end() ? std::optional(found->second) : std::nullopt;
}

void EngineChoices::add(const std::string& problem, int candidate, const std::string& remark) {
  choices_[problem] = candidate;
  if (path_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  // One short append, so that processes do not mix their lines.
  std::ofstream(path_, std::ios::app) << fmt::format("{} {}\t{}\n", candidate, problem, remark);
}

}  // namespace flatout::cuda

#pragma once

#include <filesystem>
#include <optional>

#include "flatout/observer.h"
#include "models/model.h"

// The config.json that timm publishes with its weights.

namespace flatout::inline model_io {

struct TimmConfig {
  ModelSpec spec;                              // without classes
  std::map<std::int64_t, std::string> labels;  // by output
  bool gaps_allowed = false;                   // they were a dictionary, not a list
};

// Throws InputError, naming `source`, for a setting that would make it another network than ours.
TimmConfig read_timm_config(const std::filesystem::path& path, const std::string& source);

// The network that the file names; nothing if it is absent or some other program's.
std::optional<std::string> timm_architecture(const std::filesystem::path& path);

// For a head with that many outputs. Names that cannot be its own give way to numbers, with a
// warning.
std::vector<ClassLabel> classes_of(const TimmConfig& config, std::int64_t outputs,
                                   const std::string& source, Observer& observer);

}  // namespace flatout::inline model_io

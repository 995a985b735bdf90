#pragma once

#include <array>
#include <filesystem>

#include "flatout/observer.h"
#include "models/model.h"

// The config.json that timm and transformers save beside their weights.

namespace flatout::inline model_io {

constexpr const char* kConfigName = "config.json";
// What those programs call the weights, in their order of preference.
inline constexpr std::array kWeightsNames{"model.safetensors", "pytorch_model.bin",
                                          "pytorch_model.pth", "model.pth"};

struct ModelConfig {
  // Without classes. transformers describes the input in another file, so here it is a guess.
  ModelSpec spec;
  std::map<std::int64_t, std::string> labels;  // by output
  bool gaps_allowed = false;                   // they were a dictionary, not a list
  std::string transformers_type;               // its model_type; empty in timm's file
};

// Throws InputError, naming `source`, for a setting that would make it another network than ours.
ModelConfig read_model_config(const std::filesystem::path& path, const std::string& source);

// Whose file it is. One that is absent or some other program's is neither's.
struct ConfigOrigin {
  std::string timm_architecture;
  bool is_transformers = false;
};
ConfigOrigin origin_of_config(const std::filesystem::path& path);

// For a head with that many outputs. Names that cannot be its own give way to numbers, with a
// warning.
std::vector<ClassLabel> classes_of(const ModelConfig& config, std::int64_t outputs,
                                   const std::string& source, Observer& observer);

}  // namespace flatout::inline model_io

#pragma once

#include <map>
#include <string>

#include "models/model.h"

// A ModelSpec as text. The readers throw InputError, naming `source`.

namespace flatout {

using Metadata = std::map<std::string, std::string>;

Metadata to_metadata(const ModelSpec& spec);
bool is_our_metadata(const Metadata& metadata);
ModelSpec from_metadata(const Metadata& metadata, const std::string& source);

// The classes and the recipe, for any program to read. The spec that comes back has no network.
Metadata to_onnx_metadata(const ModelSpec& spec);
std::optional<ModelSpec> from_onnx_metadata(const Metadata& metadata);

constexpr std::size_t kLargestTimmConfig = 16 << 20;

// The config.json that timm publishes with its weights. Classes stay empty unless it lists them.
ModelSpec from_timm_config(const std::string& text, const std::string& source);

}  // namespace flatout

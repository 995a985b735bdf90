#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "models/model.h"

// A ModelSpec as text. The readers throw InputError, naming `source`.

namespace flatout::inline models {

using Metadata = std::map<std::string, std::string>;

Metadata to_metadata(const ModelSpec& spec);
bool is_our_metadata(const Metadata& metadata);
// For metadata that may be damaged, which this lets pass.
void refuse_if_newer(const Metadata& metadata, const std::string& source);
ModelSpec from_metadata(const Metadata& metadata, const std::string& source);

// The classes and the preprocessing, for any program to read. The spec that comes back has no
// network.
Metadata to_onnx_metadata(const ModelSpec& spec);
std::optional<ModelSpec> from_onnx_metadata(const Metadata& metadata);

// The parts that other programs' descriptions share with ours. The last two are for use in `read`,
// whose errors get `source` before them and `remedy` after them.
void read_json(const std::string& text, const std::string& source, const char* remedy,
               const std::function<void(const nlohmann::json&)>& read);
ArchitecturePtr network_named(const nlohmann::json& name);
Preprocessing read_preprocessing(const nlohmann::json& preprocessing);

}  // namespace flatout::inline models

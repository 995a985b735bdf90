#pragma once

#include <filesystem>
#include <string>

#include "image/preprocessing.h"

namespace flatout::inline model_io {

constexpr const char* kProcessorName = "preprocessor_config.json";

// The input that transformers' file of that name describes, for a model of this model_type. Throws
// InputError, naming `source`, for a step that we lack.
Preprocessing read_image_processor(const std::filesystem::path& path, const std::string& source,
                                   const std::string& model_type);

}  // namespace flatout::inline model_io

#pragma once

#include <filesystem>

#include "flatout/data.h"
#include "models/coded_weights.h"
#include "models/model.h"

namespace flatout::inline models {

// Atomic. PyTorch's load_state_dict takes the tensors as they are, unless some are `coded`.
void write_model_file(const std::filesystem::path& path, Model model,
                      const std::map<std::string, CodedWeight>& coded = {});

// The model in a file whose metadata is ours, which was read from `path`. Throws InputError.
Model read_our_model(const std::filesystem::path& path, TensorFile file,
                     const PreprocessingOptions& flags);

}  // namespace flatout::inline models

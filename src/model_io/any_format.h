#pragma once

#include <filesystem>

#include "flatout/observer.h"
#include "models/model_file.h"

namespace flatout::inline model_io {

// What the user has said about a model.
struct ModelHints {
  PreprocessingOptions flags;           // win over the file's own preprocessing
  const ModelSpec* expected = nullptr;  // what weights may be that do not say what they are
};

// Reads our own files and ONNX, and imports the weights of timm and torchvision, as safetensors or
// as PyTorch saves them. The observer hears of anything that had to be assumed or chosen.
Model read_model_file(const std::filesystem::path& path, Observer& observer,
                      const ModelHints& hints = {});

}  // namespace flatout::inline model_io

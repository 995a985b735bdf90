#pragma once

#include <filesystem>

#include "flatout/observer.h"
#include "models/model_file.h"

namespace flatout::inline model_io {

// What the user has said about a model.
struct ModelHints {
  PreprocessingOptions flags;           // win over the file's own preprocessing
  const ModelSpec* expected = nullptr;  // what weights may be that do not say what they are
  std::string img_size;                 // tells the shape of a position table that is not square
  // Whether another program's model is accepted without a usable head. It then lacks that layer's
  // tensors and has 1,000 numbered classes, until `transplant` or `initialize_missing` mends it.
  bool head_optional = false;
};

// Reads our own files and ONNX, and imports the weights of timm, transformers and torchvision, as
// safetensors or as PyTorch saves them. The observer hears of all that was assumed or chosen.
Model read_model_file(const std::filesystem::path& path, Observer& observer,
                      const ModelHints& hints = {});

}  // namespace flatout::inline model_io

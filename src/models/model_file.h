#pragma once

#include <filesystem>

#include "flatout/data.h"
#include "flatout/observer.h"
#include "models/coded_weights.h"
#include "models/model.h"

namespace flatout {

// Atomic. PyTorch's load_state_dict takes the tensors as they are, unless some are `coded`.
void write_model_file(const std::filesystem::path& path, Model model,
                      const std::map<std::string, CodedWeight>& coded = {});

// What the user has said about a model.
struct ModelHints {
  PreprocessingOptions flags;           // win over the file's own recipe
  const ModelSpec* expected = nullptr;  // what weights may be that do not say what they are
};

// Reads our own files and ONNX, and imports the weights of timm and torchvision, as safetensors or
// as PyTorch saves them. The observer hears of anything that had to be assumed or chosen.
Model read_model_file(const std::filesystem::path& path, Observer& observer,
                      const ModelHints& hints = {});

}  // namespace flatout

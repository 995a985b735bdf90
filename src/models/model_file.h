#pragma once

#include <filesystem>

#include "flatout/observer.h"
#include "models/coded_weights.h"
#include "models/model.h"

namespace flatout {

// Atomic. PyTorch's load_state_dict takes the tensors as they are, unless some are `coded`.
void write_model_file(const std::filesystem::path& path, Model model,
                      const std::map<std::string, CodedWeight>& coded = {});

// Reads our own files and ONNX, and imports the weights of timm and torchvision, as safetensors or
// as PyTorch saves them. Those that do not say what they are may also be of the `expected` network.
// The observer hears of anything that had to be assumed.
Model read_model_file(const std::filesystem::path& path, Observer& observer,
                      const ModelSpec* expected = nullptr);

}  // namespace flatout

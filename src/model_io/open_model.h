#pragma once

#include <string>

#include "flatout/observer.h"
#include "model_io/any_format.h"

namespace flatout::inline model_io {

constexpr const char* kBestModelName = "best.safetensors";

// Whether it is a name such as "hf:timm/resnet50.a1_in1k" or "torchvision:alexnet".
bool is_published_name(const std::string& name);

// `name` is such a name, a model file or a run folder.
Model open_model(const std::string& name, Observer& observer, const ModelHints& hints = {});

// The built-in network or network file that `name` stands for; null if it is neither.
ArchitecturePtr open_network(const std::string& name);

}  // namespace flatout::inline model_io

#pragma once

#include <string>

#include "flatout/observer.h"
#include "models/model.h"

namespace flatout {

constexpr const char* kBestModelName = "best.safetensors";

// `name` is a model file, a run folder, or a hub name such as "hf:timm/resnet50.a1_in1k".
Model open_model(const std::string& name, Observer& observer);

}  // namespace flatout

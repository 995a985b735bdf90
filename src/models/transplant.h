#pragma once

#include <string>
#include <vector>

#include "models/model.h"

namespace flatout::inline models {

// Turns `model` into one of `spec`, and keeps every tensor that still applies. Returns the layers
// that are left without weights: those of the head, where the classes or the layers have changed.
// Any other misfit throws InputError, naming `source`.
std::vector<std::string> transplant(Model& model, const ModelSpec& spec, const std::string& source);

}  // namespace flatout::inline models

#pragma once

#include <nlohmann/json.hpp>

#include "image/pixel_rule.h"

// The pixel rule within a model's `preprocessing`. A model without one has the legacy rule.

namespace flatout::inline models {

void add_pixel_rule(const PixelRule& rule, nlohmann::json& preprocessing);
// Throws InputError, or an error of the JSON library.
PixelRule pixel_rule_in(const nlohmann::json& preprocessing);

// ONNX metadata has no version. So a preprocessing with a settled rule is nested, and a reader that
// would overlook the rule finds nothing else either.
nlohmann::json nest_if_ruled(nlohmann::json preprocessing);
nlohmann::json unnested(const nlohmann::json& preprocessing);

}  // namespace flatout::inline models

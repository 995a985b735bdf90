#pragma once

#include <nlohmann/json.hpp>

#include "image/pixel_rule.h"

// The pixel rule within a model's `preprocessing`. A model without one has the legacy rule.

namespace flatout {

void add_pixel_rule(const PixelRule& rule, nlohmann::json& recipe);
// Throws InputError, or an error of the JSON library.
PixelRule pixel_rule_in(const nlohmann::json& recipe);

// ONNX metadata has no version. So a recipe with a settled rule is nested, and a reader that would
// overlook the rule finds nothing else either.
nlohmann::json nest_if_ruled(nlohmann::json recipe);
nlohmann::json unnested(const nlohmann::json& recipe);

}  // namespace flatout

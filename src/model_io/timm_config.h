#pragma once

#include <nlohmann/json_fwd.hpp>

#include "model_io/model_config.h"

namespace flatout::inline model_io {

// What timm's config.json says. For use within read_config_file.
ModelConfig timm_config(const nlohmann::json& config);

}  // namespace flatout::inline model_io

#pragma once

#include <string>

#include "flatout/inference.h"

namespace flatout {

// One line, as `flatout predict --json` has it in its list.
std::string prediction_json(const Prediction& prediction);

}  // namespace flatout

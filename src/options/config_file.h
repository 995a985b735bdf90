#pragma once

#include <string>

#include "flatout/train.h"

namespace flatout::inline options {

// The text of config.toml, which read_train_config reads. Its keys are train's flags.
std::string config_text(TrainOptions options);

}  // namespace flatout::inline options

#pragma once

#include "models/model.h"

namespace flatout::inline models {

// Resamples a transformer's position table, if it has one yet, for the model's own input size, and
// records that grid. The model computes as before at that size, and timm, which resamples in only
// one way, can then load it.
void settle_positions(Model& model);

}  // namespace flatout::inline models

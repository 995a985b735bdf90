#pragma once

#include "models/model.h"

namespace flatout::inline model_io {

// Undoes what DataParallel, torch.compile and Lightning do to a state dict: takes their prefixes
// off the names, and drops a loss function's tensors. The layers of `expected`, which may be null,
// are never taken for those.
void strip_wrappers(Weights& weights, const ModelSpec* expected);

}  // namespace flatout::inline model_io

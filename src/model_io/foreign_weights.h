#pragma once

#include <filesystem>

#include "flatout/observer.h"
#include "model_io/any_format.h"

namespace flatout::inline model_io {

// A model of the tensors that another program saved in `path`. The config.json of timm or
// transformers beside it says what they are. Without one, that is guessed, and the observer is
// told.
Model import_weights(const std::filesystem::path& path, Weights weights, const ModelHints& hints,
                     Observer& observer);

}  // namespace flatout::inline model_io

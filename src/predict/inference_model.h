#pragma once

#include "flatout/inference.h"
#include "models/model.h"

namespace flatout::inline predicting {

// The model that the options name, with the input and the class names that they ask for.
Model open_for_inference(const InferenceOptions& options, Observer& observer);

// The flags for reading data, with what the model decides.
ReadOptions reading_for(ReadOptions asked, const ModelSpec& spec);

// --batch-size or its default, but no more than the number of samples.
int batch_size_for(const InferenceOptions& options, const ModelSpec& spec, std::int64_t samples);

}  // namespace flatout::inline predicting

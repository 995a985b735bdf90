#pragma once

#include <string>

#include "models/model.h"

namespace flatout::inline model_io {

bool has_transformers_names(const Weights& weights);

// Gives the tensors of a model of this model_type timm's names, joins each block's queries, keys
// and values, and drops the pooler. Tensors that make no sense are left for the caller's check.
void rename_from_transformers(Weights& weights, const std::string& model_type);

}  // namespace flatout::inline model_io

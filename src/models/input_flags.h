#pragma once

#include <string>
#include <vector>

#include "flatout/data.h"
#include "image/preprocessing.h"

// --mean, --std and --crop-pct. Each function throws InputError for a value that cannot be meant.

namespace flatout {

// The numbers of --mean or --std: one if they are all the same, and none if `text` is empty.
std::vector<float> parse_channel_values(const std::string& text, const char* flag);

// Applies those that are given. --crop-pct implies a centre crop.
void apply_flags(const PreprocessingOptions& flags, Preprocessing& input);

}  // namespace flatout

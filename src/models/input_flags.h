#pragma once

#include <string>
#include <vector>

#include "flatout/data.h"
#include "image/preprocessing.h"

// The flags that describe a model's input. Each function throws InputError for a value that cannot
// be meant.

namespace flatout::inline models {

// The numbers of --mean or --std: one if they are all the same, and none if `text` is empty.
std::vector<float> parse_channel_values(const std::string& text, const char* flag);

// Applies those that are given. --crop-pct implies a centre crop.
void apply_flags(const PreprocessingOptions& flags, Preprocessing& input);

// Applies --img-size and --fit, where given. A `crop_pct` is only checked against them.
void override_input(Preprocessing& preprocessing, const std::string& img_size,
                    const std::string& fit, std::optional<double> crop_pct = {});

}  // namespace flatout::inline models

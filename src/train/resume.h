#pragma once

#include "flatout/train.h"
#include "train/checkpoint.h"

// What a resumed run has to share with the one it continues. Each difference throws InputError.

namespace flatout {

// Gives options that were left open the values of the run in options.out, and its model's.
void inherit_options(TrainOptions& options, const ModelSpec& spec);

// Of resolved options.
std::map<std::string, std::string> identity_of(const TrainOptions& options,
                                               const StepRecipe& recipe, const TrainingData& data);

void check_identity(const std::map<std::string, std::string>& stored,
                    const std::map<std::string, std::string>& asked, const std::string& run);

}  // namespace flatout

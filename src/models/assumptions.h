#pragma once

#include <string>
#include <vector>

#include "flatout/data.h"
#include "flatout/observer.h"
#include "models/model.h"

// What is taken for granted about another program's model.

namespace flatout::inline models {

// ImageNet's for 1,000 outputs, and otherwise numbers.
std::vector<ClassLabel> assumed_classes(std::int64_t outputs);

// `input` in words, but for what `flags` have set.
std::string assumed_input(const Preprocessing& input, const PreprocessingOptions& flags);

// Tells all that was guessed about the file `source`: `spec`, but for what `flags` have set. The
// spec has a network or classes only if those were guessed too.
void warn_of_assumptions(const std::string& source, const ModelSpec& spec,
                         const PreprocessingOptions& flags, Observer& observer);

// A lone score z means a sigmoid, which is the softmax of -z/2 and z/2. This gives a model of one
// class those two outputs, the positive class second, and leaves any other model alone. The weights
// must have been checked.
void split_lone_score(Model& model, const std::string& source, Observer& observer);

}  // namespace flatout::inline models

#pragma once

#include "profile/examination.h"
#include "profile/remedy.h"

namespace flatout::inline profile {

// Measures the changes that keep the model and could matter. Each concerns a stage of its own, so
// they combine.
std::vector<Remedy> find_remedies(Examination& examination);

}  // namespace flatout::inline profile

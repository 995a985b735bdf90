#pragma once

#include <vector>

#include "flatout/classes.h"

namespace flatout::inline models {

// The 1,000 ImageNet classes in output order: WordNet id and first name.
std::vector<ClassLabel> imagenet_classes();

}  // namespace flatout::inline models

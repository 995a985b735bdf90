#pragma once

#include <string>
#include <vector>

#include "nn/network.h"

namespace flatout::inline nn {

// A layer of a network file. With neither `replace` nor `after`, it follows the one before it.
struct Edit {
  Layer layer;
  std::string replace;
  std::string after;
};

struct Edits {
  std::string source;
  std::vector<std::string> removed;
  std::string removed_place;
  std::vector<Edit> layers;
};

// The connected network that results from `base`, which may be empty. Throws InputError, naming
// the line, unless every layer has its own name, reads earlier layers and leads to a loss.
Network apply(const Edits& edits, Network base, int classes);

}  // namespace flatout::inline nn

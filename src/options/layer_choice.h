#pragma once

#include <map>
#include <set>
#include <string>

#include "nn/network.h"

// Flags that pick layers. Each item is a layer's name, the start of names up to a dot ("layer4"), a
// pattern ("*.bn1"), a range of these ("conv1..layer2"), "head" or "backbone". One that matches
// nothing throws InputError.

namespace flatout::inline options {

// From "PICK,PICK".
std::set<std::string> frozen_layers(const Network& network, const std::string& picks);

// From "PICK=FACTOR,PICK=FACTOR". Where picks overlap, the one with fewer layers holds.
std::map<std::string, double> rate_factors(const Network& network, const std::string& picks);

}  // namespace flatout::inline options

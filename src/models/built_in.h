#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "image/preprocessing.h"
#include "models/network.h"

namespace flatout {

struct BuiltIn {
  std::string_view name;
  // Made for RGB photos at 224 pixels. The others take the channels of the data, and at most
  // `photo_size` pixels a side unless told otherwise.
  bool for_photos;
  int photo_size;
  std::string_view pretrained;  // empty if there are no published weights
  Network (*make)(const Preprocessing& input, int classes);
};

const std::vector<BuiltIn>& built_in_networks();

// Null if there is none of that name.
const BuiltIn* find_built_in(std::string_view name);

// "mlp, cnn, ...", for messages.
std::string built_in_names();

}  // namespace flatout

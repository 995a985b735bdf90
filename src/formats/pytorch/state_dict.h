#pragma once

#include <string>
#include <vector>

#include "formats/pytorch/pickle.h"
#include "formats/pytorch/tensor_view.h"

namespace flatout::inline formats {

struct StateDict {
  std::vector<TensorView> tensors;
  std::string choice;  // as in TensorFile
};

// The model's tensors among whatever was saved; docs/reference/hub.md gives the rules. Throws
// Unusable if there are none, or if the choice is ambiguous.
StateDict find_state_dict(const PickleValue& root);

}  // namespace flatout::inline formats

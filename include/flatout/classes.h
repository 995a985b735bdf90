#pragma once

#include <string>

namespace flatout {

// One output of a model. Data is matched to it by `id` first, then by `name`.
struct ClassLabel {
  std::string id;    // the folder name or label in the training data, such as "n01443537"
  std::string name;  // what predictions show, such as "goldfish"; usually the same as `id`

  bool operator==(const ClassLabel&) const = default;
};

}  // namespace flatout

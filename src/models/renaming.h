#pragma once

#include <functional>
#include <string>
#include <utility>

#include "models/model.h"

namespace flatout::inline models {

// Copies no values. A tensor whose new name is taken gets one that no network expects.
inline void rename_tensors(Weights& weights,
                           const std::function<std::string(const std::string&)>& new_name) {
  Weights renamed;
  for (auto& [name, tensor] : weights) {
    const std::string wanted = new_name(name);
    renamed[renamed.contains(wanted) ? "a second " + wanted : wanted] = std::move(tensor);
  }
  weights = std::move(renamed);
}

}  // namespace flatout::inline models

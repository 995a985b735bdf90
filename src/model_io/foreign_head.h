#pragma once

#include <string>
#include <vector>

#include "flatout/observer.h"
#include "models/model.h"

// What people put in place of a network's last layer.

namespace flatout::inline model_io {

struct ForeignHead {
  enum class Kind {
    in_place,
    moved,  // one linear layer under another name, as after a dropout
    absent,
    unknown,  // layers between which anything may happen
  };
  Kind kind = Kind::in_place;
  std::string layer;                 // the network's own head
  std::string stored_layer;          // the file's, if it is in place or moved
  std::vector<std::string> tensors;  // all of the file's head

  bool is_usable() const { return kind == Kind::in_place || kind == Kind::moved; }
};

ForeignHead find_head(const ModelSpec& spec, const Weights& weights);

// Gives a moved head its usual name and drops an unknown one, and then checks the weights. Throws
// InputError, naming `source`, if that leaves no head and it is not `optional`.
void settle_head(Model& model, const ForeignHead& head, bool optional, const std::string& source,
                 Observer& observer);

// Whether a model that was opened with ModelHints::head_optional came without one.
bool lacks_head(const Model& model);

}  // namespace flatout::inline model_io

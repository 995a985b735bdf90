#pragma once

#include <optional>
#include <string>

#include "model_io/any_format.h"
#include "model_io/foreign_head.h"

// Which network another program's tensors are for.

namespace flatout::inline model_io {

struct NetworkMatch {
  ModelSpec spec;  // with numbered classes
  ForeignHead head;
  std::string lookalike;  // another built-in network that fits as well
};

// The patches of an image of that size; nothing unless the network cuts it into any.
std::optional<Grid> patch_grid(const Architecture& network, ImageSize size);

// Completes `spec` with what the tensors show: the number of classes, and a transformer's grid.
NetworkMatch match_network(ModelSpec spec, const Weights& weights, const ModelHints& hints);

// The same for a built-in network for photos, of which nothing more is known.
NetworkMatch match_preset(const ArchitecturePtr& network, const Weights& weights,
                          const ModelHints& hints);

// The share of the tensors that do not fit, because a small network has few to miss.
double misfit(const NetworkMatch& match, const Weights& weights);

// The expected network, or the one for photos that the tensors fit best, with the input that they
// were probably made for. Throws InputError, naming `source`, if none comes near.
NetworkMatch guess_network(const Weights& weights, const ModelHints& hints,
                           const std::string& source);

}  // namespace flatout::inline model_io

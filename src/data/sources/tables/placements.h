#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>

#include "data/sources/tables/listed_images.h"

namespace flatout::inline data {

// The parts and groups that tables give to images whose classes come from elsewhere. Keys are by
// `path_key`.
class Placements {
 public:
  void add(const ListedImages& listed);

  bool empty() const { return placed_.empty(); }
  // True if the tables hold some images out, and agree on which.
  bool give_parts() const { return holds_out_ && !disagree_; }
  // Nothing for an image that no table puts in a part.
  std::optional<Part> part_of(std::uint64_t key) const;
  bool lists_training_images() const { return lists_training_; }
  std::uint64_t group_of(std::uint64_t key) const;

 private:
  struct Placed {
    Part part = Part::none;
    std::uint64_t group = 0;
  };

  std::unordered_map<std::uint64_t, Placed> placed_;
  bool holds_out_ = false;
  bool lists_training_ = false;
  bool disagree_ = false;
};

// False for a held-out table that has none of the training classes, and for a test table that is
// only a template, with one label throughout.
bool has_true_labels(const ListedImages& listed, Part part, const std::set<std::string>& classes);

}  // namespace flatout::inline data

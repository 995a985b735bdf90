#include "data/sources/tables/placements.h"
#include "data/tags.h"

#include <algorithm>

namespace flatout::inline data {

void Placements::add(const ListedImages& listed) {
  for (const ListedImages::Image& image : listed.images) {
    if (image.part == Part::none && image.group == 0) continue;
    Placed& placed = placed_[image.key];
    if (image.group != 0) placed.group = image.group;
    if (image.part == Part::none) continue;
    disagree_ |= placed.part != Part::none && placed.part != image.part;
    placed.part = image.part;
    (image.part == Part::train ? lists_training_ : holds_out_) = true;
  }
}

std::optional<Part> Placements::part_of(std::uint64_t key) const {
  const auto found = placed_.find(key);
  if (found == placed_.end() || found->second.part == Part::none) return {};
  return found->second.part;
}

std::uint64_t Placements::group_of(std::uint64_t key) const {
  const auto found = placed_.find(key);
  return found == placed_.end() ? 0 : found->second.group;
}

bool has_true_labels(const ListedImages& listed, Part part, const std::set<std::string>& classes) {
  const std::vector<std::string>& labels = listed.labels.all();
  const bool is_template =
      part == Part::test && listed.images.size() > 2 &&
      std::ranges::all_of(listed.images, [&](const ListedImages::Image& image) {
        return image.label == listed.images[0].label;
      });
  return !is_template && std::ranges::any_of(labels, [&](const std::string& label) {
    return std::ranges::any_of(tags_of(label),
                               [&](const std::string& tag) { return classes.contains(tag); });
  });
}

}  // namespace flatout::inline data

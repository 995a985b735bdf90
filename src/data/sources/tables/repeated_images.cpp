#include "data/sources/tables/repeated_images.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "data/tags.h"

namespace flatout::inline data {
namespace {

using Rows = std::span<const std::uint32_t>;

// Calls visit(rows) for the labelled rows of each image.
template <class Visit>
void for_each_image(const ListedImages& listed, const Visit& visit) {
  const auto key_of = [&](std::uint32_t row) { return listed.images[row].key; };
  std::vector<std::uint32_t> order;
  order.reserve(listed.images.size());
  for (std::uint32_t row = 0; row < listed.images.size(); ++row) {
    if (!listed.label_of(listed.images[row]).empty()) order.push_back(row);
  }
  std::ranges::stable_sort(order, {}, key_of);
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(),
                                  [&](std::uint32_t row) { return key_of(row) != key_of(*first); });
    visit(Rows(first, end));
    first = end;
  }
}

// Rejects the table if some images have differing rows, and it is not clear that this is meant.
bool has_row_for_each_label(const ListedImages& listed, std::optional<bool> multi_label) {
  std::size_t images = 0;
  std::size_t with_several = 0;
  std::pair<const ListedImages::Image*, const ListedImages::Image*> example;
  for_each_image(listed, [&](Rows rows) {
    ++images;
    const ListedImages::Image& first = listed.images[rows[0]];
    const auto other = std::ranges::find_if(rows, [&](std::uint32_t row) {
      return listed.label_of(listed.images[row]) != listed.label_of(first);
    });
    if (other != rows.end() && ++with_several == 1) example = {&first, &listed.images[*other]};
  });
  constexpr std::size_t kFewest = 3;
  if (with_several == 0) return false;
  if (multi_label.value_or(with_several >= kFewest && 10 * with_several >= images)) return true;
  const auto [one, other] = example;
  reject(
      "{}, lines {} and {}: {} is listed as both \"{}\" and \"{}\"; remove one of the rows, or "
      "give "
      "--multi-label if an image may have several labels",
      listed.table, one->line, other->line, listed.path_of(*one), listed.label_of(*one),
      listed.label_of(*other));
}

}  // namespace

bool repeats_images(const ListedImages& listed) {
  bool repeats = false;
  for_each_image(listed, [&](Rows rows) { repeats = repeats || rows.size() > 1; });
  return repeats;
}

void join_rows_of_images(ListedImages& listed, std::optional<bool> multi_label) {
  listed.has_tags = listed.has_tags || has_row_for_each_label(listed, multi_label);
  if (!listed.has_tags) return;
  constexpr std::int32_t kJoined = -1;
  LabelTexts sets;
  std::vector<std::int32_t> labels(listed.images.size(), sets.add(""));
  for_each_image(listed, [&](Rows rows) {
    const ListedImages::Image& first = listed.images[rows[0]];
    std::set<std::string> tags;
    for (const std::uint32_t row : rows) {
      const ListedImages::Image& image = listed.images[row];
      if (image.part != first.part) {
        reject("{}, lines {} and {}: {} is in two parts; give all its rows the same split",
               listed.table, first.line, image.line, listed.path_of(first));
      }
      for (const std::string& tag : tags_of(listed.label_of(image))) tags.insert(tag);
      labels[row] = kJoined;
    }
    labels[rows[0]] = sets.add(tag_set_id(tags));
  });
  listed.labels = std::move(sets);
  for (std::size_t row = 0; row < labels.size(); ++row) listed.images[row].label = labels[row];
  std::erase_if(listed.images,
                [](const ListedImages::Image& image) { return image.label == kJoined; });
}

}  // namespace flatout::inline data

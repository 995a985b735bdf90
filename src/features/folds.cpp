#include "features/folds.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/random.h"

namespace flatout::inline features {

std::vector<Fold> make_folds(const std::vector<FeatureTable::Row>& all, const Rows& rows, int count,
                             std::uint64_t seed) {
  std::map<std::uint64_t, Rows> by_lot;
  for (const std::uint32_t row : rows)
    by_lot[Random("fold", {seed, all[row].unit}).bits()].push_back(row);
  std::vector<const Rows*> units;
  units.reserve(by_lot.size());
  for (const auto& [lot, members] : by_lot) units.push_back(&members);
  // The small ones come last, to even out what the large ones leave.
  std::ranges::stable_sort(units, std::greater(), [](const Rows* unit) { return unit->size(); });

  std::vector<std::unordered_map<int, std::int64_t>> of_class(count);
  std::vector<std::int64_t> sizes(count);
  std::unordered_map<std::uint64_t, int> fold_of_unit;
  for (const Rows* unit : units) {
    const auto crowding = [&](int fold) {
      std::int64_t alike = 0;
      for (const std::uint32_t row : *unit) alike += of_class[fold][all[row].label];
      return std::pair(alike, sizes[fold]);
    };
    int emptiest = 0;
    for (int fold = 1; fold < count; ++fold) {
      if (crowding(fold) < crowding(emptiest)) emptiest = fold;
    }
    for (const std::uint32_t row : *unit) ++of_class[emptiest][all[row].label];
    sizes[emptiest] += std::ssize(*unit);
    fold_of_unit[all[unit->front()].unit] = emptiest;
  }

  std::vector<Fold> folds(count);
  for (const std::uint32_t row : rows) {
    const int own = fold_of_unit.at(all[row].unit);
    for (int fold = 0; fold < count; ++fold)
      (fold == own ? folds[fold].held_out : folds[fold].training).push_back(row);
  }
  return folds;
}

FeatureTable::Row row_of(const Samples& samples, std::uint32_t sample) {
  const std::uint64_t key = samples.content_key(sample);
  const std::uint64_t group = samples.group(sample);
  return {sample, samples.label(sample), key, group != 0 ? group : key};
}

}  // namespace flatout::inline features

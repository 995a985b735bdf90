#include "features/likeness.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "features/familiar.h"

namespace flatout::inline features {
namespace {

// Numbers that are joined into sets, each of which is known by its lowest.
class Sets {
 public:
  std::uint64_t leader_of(std::uint64_t member) {
    std::uint64_t leader = member;
    for (auto above = above_.find(leader); above != above_.end(); above = above_.find(leader))
      leader = above->second;
    if (leader != member) above_[member] = leader;
    return leader;
  }
  void join(std::uint64_t one, std::uint64_t other) {
    one = leader_of(one);
    other = leader_of(other);
    if (one != other) above_[std::max(one, other)] = std::min(one, other);
  }

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> above_;
};

using Pair = std::pair<std::uint32_t, std::uint32_t>;

// In some data all images are alike, so a pair must also be far nearer than its other neighbours.
std::vector<Pair> close_pairs(const std::vector<Neighbours>& nearest) {
  constexpr float kFarthest = 0.2F;
  constexpr float kShareOfNeighbourhood = 0.4F;
  std::vector<Pair> pairs;
  for (std::uint32_t one = 0; one < nearest.size(); ++one) {
    for (const auto [distance, other] : nearest[one]) {
      const float neighbourhood =
          std::min(nearest[one].back().distance, nearest[other].back().distance);
      if (one < other && distance < std::min(kFarthest, kShareOfNeighbourhood * neighbourhood))
        pairs.emplace_back(one, other);
    }
  }
  return pairs;
}

// Only images that are all paired with each other are joined. A chain of small differences would
// otherwise make one group of everything that a fixed camera saw.
void join_cliques(const std::vector<Pair>& pairs, Sets& sets) {
  const std::set<Pair> paired(pairs.begin(), pairs.end());
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> members;
  for (const auto& [one, other] : paired) {
    members[one] = {one};
    members[other] = {other};
  }
  for (const Pair& pair : pairs) {
    const std::uint64_t first = sets.leader_of(pair.first);
    const std::uint64_t second = sets.leader_of(pair.second);
    std::vector<std::uint32_t>& kept = members[std::min(first, second)];
    const std::vector<std::uint32_t>& added = members[std::max(first, second)];
    const auto fits = [&](std::uint32_t one) {
      return std::ranges::all_of(kept, [&](std::uint32_t other) {
        return paired.contains({std::min(one, other), std::max(one, other)});
      });
    };
    if (!std::ranges::all_of(added, fits)) continue;
    kept.insert(kept.end(), added.begin(), added.end());
    sets.join(first, second);
  }
}

bool have_one_colour(const Picture& one, const Picture& other) {
  constexpr int kMostLevels = 5;
  std::array<std::int64_t, 3> gaps{};
  for (std::size_t at = 0; at < one.rgb.size(); ++at) gaps[at % 3] += one.rgb[at] - other.rgb[at];
  return std::ranges::all_of(gaps, [&](std::int64_t gap) {
    return 3 * std::abs(gap) <= kMostLevels * std::ssize(one.rgb);
  });
}

// Without its mean colour, and with a length of 1.
std::vector<float> pattern_of(const Picture& picture, bool mirrored) {
  std::vector<float> pattern;
  if (picture.rgb.empty()) return pattern;
  for (int c = 0; c < 3; ++c) {
    for (int y = 0; y < picture.height; ++y) {
      for (int x = 0; x < picture.width; ++x)
        pattern.push_back(picture.view().at(y, mirrored ? picture.width - 1 - x : x)[c]);
    }
    const auto plane = std::span(pattern).last(picture.view().size().area());
    const float mean = std::reduce(plane.begin(), plane.end()) / static_cast<float>(plane.size());
    for (float& value : plane) value -= mean;
  }
  normalise(pattern);
  return pattern;
}

// Features tell what an image shows, so two photos of one thing are near too. Their pixels differ.
bool look_alike(const Picture& one, const Picture& other) {
  constexpr float kLeastCorrelation = 0.8F;
  if (one.rgb.empty() || other.rgb.empty() || !have_one_colour(one, other)) return false;
  const std::vector<float> pattern = pattern_of(one, false);
  const auto matches = [&](bool mirrored) {
    return std::transform_reduce(pattern.begin(), pattern.end(),
                                 pattern_of(other, mirrored).begin(), 0.0F) > kLeastCorrelation;
  };
  return matches(false) || matches(true);
}

class Finder {
 public:
  Finder(const std::vector<const FeatureTable*>& parts, Context context)
      : parts_(parts), rows_(rows_of(parts)), nearest_(nearest_neighbours(rows_, rows_, context)) {}

  std::vector<std::vector<ImageRef>> near_copies(Preprocessing input, ThreadPool& pool) const {
    constexpr int kSide = 12;
    Sets sets;
    std::unordered_map<std::uint64_t, std::uint32_t> first_with_key;
    for (std::uint32_t place = 0; place < rows_.size(); ++place)
      sets.join(place, first_with_key.try_emplace(rows_[place].row().key, place).first->second);

    // One frame cannot tell whether two clips show the same.
    std::vector<Pair> pairs = input.frames > 1 ? std::vector<Pair>() : close_pairs(nearest_);
    for (Pair& pair : pairs) {
      const auto one = static_cast<std::uint32_t>(sets.leader_of(pair.first));
      const auto other = static_cast<std::uint32_t>(sets.leader_of(pair.second));
      pair = {std::min(one, other), std::max(one, other)};
    }
    std::erase_if(pairs, [](const Pair& pair) { return pair.first == pair.second; });
    std::map<std::uint32_t, std::size_t> picture_at;
    std::vector<ImageRef> images;
    for (const auto& [one, other] : pairs) {
      for (const std::uint32_t place : {one, other}) {
        if (picture_at.emplace(place, images.size()).second) images.push_back(image_at(place));
      }
    }
    input.height = input.width;
    input.fit = Fit::squash;
    const std::vector<Picture> pictures = pictures_of(images, picture_view(input, kSide), pool);
    std::erase_if(pairs, [&](const Pair& pair) {
      return !look_alike(pictures[picture_at[pair.first]], pictures[picture_at[pair.second]]);
    });
    // By content, so that the groups are the same whatever the split.
    std::ranges::sort(pairs, {}, [&](const Pair& pair) {
      const std::uint64_t one = rows_[pair.first].row().key;
      const std::uint64_t other = rows_[pair.second].row().key;
      return std::pair(std::min(one, other), std::max(one, other));
    });
    join_cliques(pairs, sets);

    std::map<std::uint64_t, std::vector<ImageRef>> by_leader;
    for (std::uint32_t place = 0; place < rows_.size(); ++place) {
      const std::uint64_t leader = sets.leader_of(place);
      if (leader == place) continue;
      std::vector<ImageRef>& group = by_leader[leader];
      if (group.empty()) group.push_back(image_at(leader));
      group.push_back(image_at(place));
    }
    std::vector<std::vector<ImageRef>> groups;
    groups.reserve(by_leader.size());
    for (auto& [leader, group] : by_leader) groups.push_back(std::move(group));
    return groups;
  }

  // Those past Tukey's fence in their distance to the fifth nearest, so that a few strays of one
  // kind cannot vouch for each other.
  std::vector<Likeness::Outlier> outliers() const {
    constexpr std::size_t kRank = 4;
    if (rows_.size() <= kNeighbours) return {};
    std::vector<std::pair<float, std::uint32_t>> sorted;
    for (std::uint32_t place = 0; place < rows_.size(); ++place)
      sorted.emplace_back(nearest_[place][kRank].distance, place);
    std::ranges::sort(sorted, std::greater());
    const float upper = sorted[sorted.size() / 4].first;
    const float lower = sorted[3 * sorted.size() / 4].first;
    std::vector<Likeness::Outlier> found;
    for (const auto& [distance, place] : sorted) {
      if (distance > upper + 1.5F * (upper - lower)) found.push_back({image_at(place), distance});
    }
    return found;
  }

 private:
  ImageRef image_at(std::size_t place) const {
    const TableRow& row = rows_[place];
    return {row.table->samples, row.row(),
            static_cast<int>(std::ranges::find(parts_, row.table) - parts_.begin())};
  }

  const std::vector<const FeatureTable*>& parts_;
  std::vector<TableRow> rows_;
  std::vector<Neighbours> nearest_;
};

}  // namespace

std::vector<Picture> pictures_of(const std::vector<ImageRef>& images, const Preprocessing& view,
                                 ThreadPool& pool) {
  std::map<int, std::vector<std::size_t>> by_part;
  for (std::size_t place = 0; place < images.size(); ++place)
    by_part[images[place].part].push_back(place);
  std::vector<Picture> pictures(images.size());
  for (const auto& [part, places] : by_part) {
    Rows samples;
    for (const std::size_t place : places) samples.push_back(images[place].row.sample);
    std::vector<Picture> loaded =
        load_pictures(images[places[0]].samples.subset(std::move(samples)), view, pool);
    for (std::size_t index = 0; index < places.size(); ++index)
      pictures[places[index]] = std::move(loaded[index]);
  }
  return pictures;
}

Likeness find_likeness(const std::vector<const FeatureTable*>& parts, const Preprocessing& input,
                       Context context) {
  const Finder finder(parts, context);
  return {finder.near_copies(input, context.pool), finder.outliers()};
}

void join_units(const Likeness& likeness, FeatureTable& table) {
  Sets units;
  for (const std::vector<ImageRef>& group : likeness.near_copies) {
    for (const ImageRef& image : group) units.join(image.row.unit, group[0].row.unit);
  }
  for (FeatureTable::Row& row : table.rows) row.unit = units.leader_of(row.unit);
}

}  // namespace flatout::inline features

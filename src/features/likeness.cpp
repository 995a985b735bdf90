#include "features/likeness.h"

#include <algorithm>
#include <map>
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
  if (one.rgb.empty() || other.rgb.empty()) return false;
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

    std::vector<Pair> pairs = close_pairs(nearest_);
    std::erase_if(pairs, [&](const Pair& pair) {
      return sets.leader_of(pair.first) == sets.leader_of(pair.second);
    });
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
    for (const auto& [one, other] : pairs) {
      if (look_alike(pictures[picture_at[one]], pictures[picture_at[other]])) sets.join(one, other);
    }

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

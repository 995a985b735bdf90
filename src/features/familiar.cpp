#include "features/familiar.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "features/folds.h"

namespace flatout::inline features {
namespace {

constexpr double kUnknownShare = 0.03;
constexpr std::size_t kFewestToJudge = 20;
constexpr std::int64_t kMostStoredValues = 2'100'000;

// By k-means on the sphere, which starts from evenly spread members.
std::vector<float> centres_of(const LabelledFeatures& all, const Rows& members, std::size_t most) {
  constexpr std::size_t kMembersOfACentre = 12;
  constexpr int kRounds = 6;
  const std::size_t count = std::clamp<std::size_t>(members.size() / kMembersOfACentre, 1, most);
  std::vector<std::vector<float>> centres;
  for (std::size_t centre = 0; centre < count; ++centre) {
    const std::span<const float> first = all.of(members[centre * members.size() / count]);
    centres.emplace_back(first.begin(), first.end());
  }
  for (int round = 0; round < kRounds; ++round) {
    std::vector sums(centres.size(), std::vector<float>(all.width));
    std::vector<std::size_t> sizes(centres.size());
    std::vector<float> cosines(centres.size());
    for (const std::uint32_t member : members) {
      const std::span<const float> own = all.of(member);
      std::ranges::transform(centres, cosines.begin(), [&](const std::vector<float>& centre) {
        return std::transform_reduce(own.begin(), own.end(), centre.begin(), 0.0F);
      });
      const auto nearest = std::ranges::max_element(cosines) - cosines.begin();
      std::ranges::transform(sums[nearest], own, sums[nearest].begin(), std::plus());
      ++sizes[nearest];
    }
    centres.clear();
    for (std::size_t centre = 0; centre < sums.size(); ++centre) {
      // A stray image must not make its own kind familiar.
      if (sizes[centre] < std::min<std::size_t>(3, members.size())) continue;
      normalise(centres.emplace_back(std::move(sums[centre])));
    }
  }
  std::vector<float> stored;
  for (const std::vector<float>& centre : centres) {
    for (const float value : centre) stored.push_back(std::round(value * Familiarity::kLength));
  }
  return stored;
}

Familiarity centres_for(const LabelledFeatures& all, const Rows& rows) {
  std::map<int, Rows> by_class;
  for (const std::uint32_t row : rows) by_class[all.rows[row].label].push_back(row);
  Familiarity found{all.width};
  for (const auto& [label, members] : by_class) {
    const std::size_t most =
        std::clamp<std::size_t>(kMostStoredValues / 8 / (all.width * by_class.size()), 1, 8);
    std::ranges::copy(centres_of(all, members, most), std::back_inserter(found.centres));
  }
  return found;
}

std::vector<float> cross_validated_nearness(const LabelledFeatures& all, const Rows& rows) {
  constexpr std::size_t kEnough = 1000;
  std::vector<float> nearness;
  for (const Fold& fold : make_folds(all.rows, rows, 5, 0)) {
    if (fold.training.empty() || nearness.size() >= kEnough) continue;
    const Familiarity others = centres_for(all, fold.training);
    for (std::size_t place = 0; place < fold.held_out.size();
         place += 1 + fold.held_out.size() / kEnough)
      nearness.push_back(others.nearness(all.of(fold.held_out[place])));
  }
  return nearness;
}

}  // namespace

void normalise(std::span<float> features) {
  const float length =
      std::sqrt(std::transform_reduce(features.begin(), features.end(), features.begin(), 0.0F));
  for (float& value : features) value = length > 0 ? value / length : 0;
}

void LabelledFeatures::add(const FeatureTable::Row& row, std::span<const float> features) {
  rows.push_back(row);
  values.insert(values.end(), features.begin(), features.end());
  normalise(std::span(values).last(width));
}

LabelledFeatures some_features_of(const FeatureTable& table, int classes) {
  const int wanted = std::clamp(10'000 / classes, 8, 256);
  LabelledFeatures some{table.width()};
  std::vector<int> taken(classes);
  std::vector<float> features(table.width());
  for (const std::uint32_t row : table.all()) {
    if (++taken[table.rows[row].label] > wanted) continue;
    table.read(row, features.data());
    some.add(table.rows[row], features);
  }
  return some;
}

bool can_learn_familiarity(const ModelSpec& spec) {
  constexpr std::int64_t kWidest = 8192;
  const std::int64_t width = spec.takes_clips() ? 0 : spec.feature_count();
  return width > 0 && width <= kWidest && width * std::ssize(spec.classes) <= kMostStoredValues;
}

Familiarity learn_familiarity(const LabelledFeatures& training, const LabelledFeatures& held_out) {
  if (training.values.empty()) return {};
  Rows all(training.rows.size());
  std::iota(all.begin(), all.end(), 0);
  Familiarity found = centres_for(training, all);
  std::vector<float> nearness;
  for (std::size_t row = 0; row < held_out.rows.size(); ++row)
    nearness.push_back(found.nearness(held_out.of(row)));
  if (nearness.size() < kFewestToJudge) nearness = cross_validated_nearness(training, all);
  if (nearness.size() < kFewestToJudge) return {};
  std::ranges::sort(nearness);
  // A new image falls below the k-th lowest of n with a probability of k / (n + 1). With few images
  // even the lowest is too high, so the threshold lies somewhat further from the median.
  const auto rank =
      static_cast<std::size_t>(kUnknownShare * static_cast<double>(nearness.size() + 1));
  const float threshold =
      rank > 0 ? nearness[rank - 1] : std::lerp(nearness[nearness.size() / 2], nearness[0], 1.25F);
  // The centres were rounded, so a cosine can pass 1.
  found.threshold = std::clamp(threshold, -1.0F, 1.0F);
  return found;
}

}  // namespace flatout::inline features

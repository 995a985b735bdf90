#include "data/split.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/arithmetic.h"
#include "data/checksum.h"
#include "data/sample_order.h"
#include "image/byte_order.h"

namespace flatout::inline data {
namespace {

// Samples that go to one side together. Each unit is known by one of them, its leader.
class Units {
 public:
  Units(const Samples& samples, std::span<const CopyOf> copies) : samples_(samples) {
    for (const auto [copy, original] : copies) join(copy, original);
    std::unordered_map<std::uint64_t, std::uint32_t> first_of_group;
    for (std::uint32_t sample = 0; sample < samples.size(); ++sample) {
      const std::uint64_t group = samples.group(sample);
      if (group != 0) join(sample, first_of_group.try_emplace(group, sample).first->second);
    }
  }

  bool leads(std::uint32_t sample) const { return above_.empty() || above_[sample] == sample; }
  bool is_single(std::uint32_t sample) const { return next_.empty() || next_[sample] == sample; }

  template <class Visit>
  void for_each_member(std::uint32_t leader, const Visit& visit) const {
    visit(leader);
    if (next_.empty()) return;
    for (std::uint32_t member = next_[leader]; member != leader; member = next_[member])
      visit(member);
  }

 private:
  std::uint32_t leader_of(std::uint32_t sample) {
    while (above_[sample] != sample) sample = above_[sample] = above_[above_[sample]];
    return sample;
  }

  // A group leads, or else the shortest name, so that "a (1).jpg" goes where "a.jpg" was.
  bool precedes(std::uint32_t one, std::uint32_t other) const {
    const std::uint64_t group = samples_.group(one);
    const std::uint64_t other_group = samples_.group(other);
    if (group != 0 || other_group != 0) return group > other_group;
    const std::string name = samples_.name(one);
    const std::string other_name = samples_.name(other);
    return name.size() != other_name.size() ? name.size() < other_name.size() : name < other_name;
  }

  void join(std::uint32_t one, std::uint32_t other) {
    if (above_.empty()) {
      above_.resize(samples_.size());
      std::iota(above_.begin(), above_.end(), 0);
      next_ = above_;
    }
    one = leader_of(one);
    other = leader_of(other);
    if (one == other) return;
    if (precedes(one, other)) std::swap(one, other);
    above_[one] = other;
    std::swap(next_[one], next_[other]);
  }

  const Samples& samples_;
  // Both are empty as long as every unit is a single sample.
  std::vector<std::uint32_t> above_;  // leads to the leader
  std::vector<std::uint32_t> next_;   // a ring through the members
};

// The file's name and that of its folder, as far as they lie within the data.
std::string_view lasting_name(std::string_view name, const std::array<std::string, 2>& roots) {
  for (const std::string& root : roots) {
    if (!name.starts_with(root)) continue;
    name.remove_prefix(root.size());
    break;
  }
  const std::size_t slash = name.rfind('/');
  return slash == std::string_view::npos || slash == 0
             ? name
             : name.substr(name.rfind('/', slash - 1) + 1);
}

class Splitter {
 public:
  Splitter(const Samples& samples, const SplitRequest& request)
      : samples_(samples),
        request_(request),
        units_(samples, request.copies),
        held_out_(samples.size()) {
    set_quotas();
  }

  std::vector<bool> split(ThreadPool& pool) {
    draw_lots(pool);
    // Nearly all that is held out lies below this lot, which spares sorting the rest.
    const auto likely = static_cast<std::uint32_t>(kFirstNewLot * (1 + request_.share));
    take_in_order([&](std::uint32_t leader) { return lots_[leader] < likely; }, false);
    const auto wanted = [&](std::uint32_t leader) {
      const ClassTally& tally = classes_[samples_.label(leader)];
      return !units_.is_single(leader) || tally.held_out < tally.quota;
    };
    take_in_order([&](std::uint32_t leader) { return lots_[leader] >= likely && wanted(leader); },
                  false);
    take_in_order([&](std::uint32_t leader) { return !units_.is_single(leader); }, true);
    return std::move(held_out_);
  }

 private:
  // Lots below this are for units that were held out before.
  static constexpr std::uint32_t kFirstNewLot = 1U << 30U;
  static constexpr std::uint32_t kNoLot = UINT32_MAX;

  struct ClassTally {
    std::int64_t samples = 0;
    std::int64_t held_out_before = 0;
    std::int64_t without_past = 0;
    std::int64_t quota = 0;
    std::int64_t held_out = 0;
  };

  Past past_of(std::uint32_t sample) const {
    return request_.past.empty() ? Past::none : request_.past[sample];
  }

  void set_quotas() {
    for (std::uint32_t sample = 0; sample < samples_.size(); ++sample) {
      const std::size_t label = samples_.label(sample);
      if (label >= classes_.size()) classes_.resize(label + 1);
      ++classes_[label].samples;
      if (past_of(sample) == Past::held_out) ++classes_[label].held_out_before;
      if (past_of(sample) == Past::none) ++classes_[label].without_past;
    }
    const auto share_of = [&](std::int64_t count) -> std::int64_t {
      if (count < 2) return 0;
      return std::clamp<std::int64_t>(std::llround(request_.share * static_cast<double>(count)), 1,
                                      count - 1);
    };
    // A mended label moves a held-out image to a class that has its share already. It stays held
    // out, unless far more were held out before than are wanted now.
    std::int64_t excess = 0;
    std::int64_t wanted = 0;
    for (const ClassTally& tally : classes_) {
      wanted += share_of(tally.samples);
      excess += tally.held_out_before - share_of(tally.samples);
    }
    // Added images give only their share, because they were added to be learned from.
    for (ClassTally& tally : classes_) {
      tally.quota =
          std::min(share_of(tally.samples), tally.held_out_before + share_of(tally.without_past));
      if (excess <= 1 + wanted / 5)
        tally.quota = std::max(tally.quota, std::min(tally.held_out_before, tally.samples - 1));
    }
  }

  void draw_lots(ThreadPool& pool) {
    constexpr std::int64_t kTaskSamples = 16'384;
    const std::array roots{(request_.data / "").string(),
                           (request_.data.parent_path() / "").string()};
    const std::uint64_t salt = Random("split", {request_.seed}).bits();
    const auto lot_of = [&](std::uint32_t leader) {
      bool trained_on = false;
      bool held_out_before = false;
      units_.for_each_member(leader, [&](std::uint32_t member) {
        trained_on = trained_on || past_of(member) == Past::trained_on;
        held_out_before = held_out_before || past_of(member) == Past::held_out;
      });
      if (trained_on) return kNoLot;
      std::uint64_t key = samples_.group(leader);
      if (key == 0) key = checksum(as_bytes(lasting_name(samples_.name(leader), roots)));
      const auto lot = static_cast<std::uint32_t>(Random("", {salt, key}).below(kFirstNewLot));
      return held_out_before ? lot : kFirstNewLot + lot;
    };
    lots_.resize(samples_.size());
    pool.parallel_for(divide_up(samples_.size(), kTaskSamples), [&](std::int64_t task,
                                                                    int /*worker*/) {
      const std::int64_t end = std::min(samples_.size(), (task + 1) * kTaskSamples);
      for (auto sample = static_cast<std::uint32_t>(task * kTaskSamples); sample < end; ++sample) {
        lots_[sample] = units_.leads(sample) ? lot_of(sample) : kNoLot;
      }
    });
  }

  template <class IsCandidate>
  void take_in_order(const IsCandidate& is_candidate, bool for_empty_classes) {
    std::vector<std::uint64_t> order;
    for (std::uint32_t leader = 0; leader < samples_.size(); ++leader) {
      if (lots_[leader] != kNoLot && !held_out_[leader] && is_candidate(leader)) {
        order.push_back(std::uint64_t{lots_[leader]} << 32U | leader);
      }
    }
    std::ranges::sort(order);
    for (const std::uint64_t entry : order) {
      const auto leader = static_cast<std::uint32_t>(entry);
      if (!is_worth_taking(leader, for_empty_classes)) continue;
      units_.for_each_member(leader, [&](std::uint32_t member) {
        held_out_[member] = true;
        ++classes_[samples_.label(member)].held_out;
      });
    }
  }

  // If it brings its classes nearer to their quotas. A class whose units are all too large for that
  // takes one in the end, unless it would cost some class most of its training images.
  bool is_worth_taking(std::uint32_t leader, bool for_empty_classes) const {
    if (units_.is_single(leader)) {
      const ClassTally& tally = classes_[samples_.label(leader)];
      return tally.held_out < tally.quota;
    }
    std::map<int, std::int64_t> counts;
    units_.for_each_member(leader, [&](std::uint32_t member) { ++counts[samples_.label(member)]; });
    double gain = 0;
    bool fills_empty_class = false;
    for (const auto& [label, count] : counts) {
      const ClassTally& tally = classes_[label];
      const std::int64_t after = tally.held_out + count;
      if (after == tally.samples) return false;
      if (for_empty_classes && 3 * after > 2 * tally.samples) return false;
      fills_empty_class = fills_empty_class || (tally.held_out == 0 && tally.quota > 0);
      gain += static_cast<double>(std::abs(tally.quota - tally.held_out) -
                                  std::abs(tally.quota - after)) /
              static_cast<double>(tally.samples);
    }
    return for_empty_classes ? fills_empty_class : gain > 0;
  }

  const Samples& samples_;
  const SplitRequest& request_;
  Units units_;
  std::vector<ClassTally> classes_;
  std::vector<std::uint32_t> lots_;
  std::vector<bool> held_out_;
};

}  // namespace

std::vector<bool> choose_held_out(const Samples& samples, const SplitRequest& request,
                                  ThreadPool& pool) {
  return Splitter(samples, request).split(pool);
}

std::vector<bool> held_out_by_place(const Samples& samples, const std::vector<ClassLabel>& classes,
                                    double share, std::uint64_t seed) {
  std::vector<bool> held_out(samples.size());
  for (const std::vector<std::uint32_t>& members : samples_by_class(samples)) {
    const std::int64_t count = std::ssize(members);
    if (count < 2) continue;
    const Permutation order(count, Random(classes[samples.label(members[0])].id, {seed}));
    const std::int64_t taken =
        std::clamp<std::int64_t>(std::llround(share * static_cast<double>(count)), 1, count - 1);
    for (std::int64_t place = 0; place < taken; ++place) held_out[members[order(place)]] = true;
  }
  return held_out;
}

}  // namespace flatout::inline data

#include "data/sample_order.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace flatout::inline data {

// Halves of fewer than 3 bits would favour some orders.
Permutation::Permutation(std::int64_t size, Random random)
    : size_(size), half_bits_(std::max<unsigned>(3, (std::bit_width(size_) + 1) / 2)) {
  for (std::uint64_t& key : keys_) key = random.bits();
}

// A Feistel network permutes the enclosing power of four; repeating it leads back into the range.
std::int64_t Permutation::operator()(std::int64_t position) const {
  const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
  std::uint64_t left = static_cast<std::uint64_t>(position) >> half_bits_;
  std::uint64_t right = static_cast<std::uint64_t>(position) & mask;
  for (;;) {
    for (const std::uint64_t key : keys_) {
      left = std::exchange(right, left ^ (Random("", {key + right}).bits() & mask));
    }
    const std::uint64_t value = left << half_bits_ | right;
    if (value < size_) return static_cast<std::int64_t>(value);
  }
}

std::vector<std::vector<std::uint32_t>> samples_by_class(const Samples& samples) {
  std::vector<std::vector<std::uint32_t>> classes;
  for (std::int64_t sample = 0; sample < samples.size(); ++sample) {
    const std::size_t label = samples.label(sample);
    if (label >= classes.size()) classes.resize(label + 1);
    classes[label].push_back(static_cast<std::uint32_t>(sample));
  }
  return classes;
}

SampleOrder::SampleOrder(const Samples& samples, Kind kind, std::uint64_t seed)
    : size_(samples.size()), kind_(kind), seed_(seed), shuffle_(size_, Random("order", {seed, 0})) {
  if (kind != Kind::balanced) return;
  classes_ = samples_by_class(samples);
  std::erase_if(classes_, [](const auto& members) { return members.empty(); });
}

void SampleOrder::set_epoch(int epoch) {
  epoch_ = epoch;
  shuffle_ = Permutation(size_, Random("order", {seed_, epoch_}));
}

std::int64_t SampleOrder::sample_at(std::int64_t position) const {
  if (kind_ == Kind::stored) return position;
  const std::int64_t shuffled = shuffle_(position);
  if (kind_ == Kind::shuffled) return shuffled;
  // Classes take turns, and each goes through all its samples before it repeats one.
  const std::uint64_t turn = (shuffled + epoch_) % classes_.size();
  const std::vector<std::uint32_t>& members = classes_[turn];
  const Permutation within(std::ssize(members), Random("balance", {seed_, epoch_, turn}));
  return members[within(shuffled / std::ssize(classes_) % std::ssize(members))];
}

}  // namespace flatout::inline data

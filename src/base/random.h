#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numbers>
#include <string_view>

namespace flatout::inline base {

// A stream of numbers that is a pure function of its keys, such as {seed, epoch, sample}. The
// standard distributions are avoided because their results differ between libraries.
class Random {
 public:
  // `purpose` keeps streams with equal keys apart.
  Random(std::string_view purpose, std::initializer_list<std::uint64_t> keys) {
    for (const char letter : purpose) absorb(static_cast<unsigned char>(letter));
    for (const std::uint64_t key : keys) absorb(key);
  }

  // SplitMix64.
  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  bool chance(double probability) { return uniform() < probability; }

  // In [0, count).
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  void absorb(std::uint64_t key) { state_ = bits() ^ key; }

  std::uint64_t state_ = 0;
};

}  // namespace flatout::inline base

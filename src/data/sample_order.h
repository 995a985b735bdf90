#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/random.h"
#include "data/samples.h"

namespace flatout::inline data {

// A random permutation of [0, size) that is computed place by place and takes no memory.
class Permutation {
 public:
  Permutation(std::int64_t size, Random random);
  std::int64_t operator()(std::int64_t position) const;

 private:
  std::uint64_t size_;
  unsigned half_bits_;
  std::array<std::uint64_t, 6> keys_{};
};

// The samples of each class, in order, indexed by label.
std::vector<std::vector<std::uint32_t>> samples_by_class(const Samples& samples);

// Which sample stands at each position of an epoch. Any position can be asked for at any time, so
// an epoch can start in the middle or be shared out.
class SampleOrder {
 public:
  enum class Kind : std::uint8_t {
    stored,
    shuffled,
    balanced,  // classes take equal shares; a small one repeats its samples
  };

  SampleOrder(const Samples& samples, Kind kind, std::uint64_t seed);

  void set_epoch(int epoch);
  std::int64_t sample_at(std::int64_t position) const;

 private:
  std::int64_t size_;
  Kind kind_;
  std::uint64_t seed_;
  std::uint64_t epoch_ = 0;
  Permutation shuffle_;
  std::vector<std::vector<std::uint32_t>> classes_;
};

}  // namespace flatout::inline data

#pragma once

#include <cstdint>

namespace flatout::inline ops {

// Dropout's factor for each element, as a pure function of its index, so that every back end and
// both passes agree. All of it is constexpr, which lets device code call it.
class DropoutMask {
 public:
  constexpr DropoutMask(float rate, std::uint64_t stream, std::uint64_t random_key)
      : start_(mix(mix(random_key + kIncrement) + stream)),
        threshold_(static_cast<std::uint32_t>(rate * (1U << kBits))),
        kept_(rate < 1 ? 1 / (1 - rate) : 0) {}

  constexpr float factor(std::uint64_t index) const {
    const auto draw = static_cast<std::uint32_t>(mix(start_ + index * kIncrement) >> (64 - kBits));
    // By the sign bit, as a comparison becomes a branch that cannot be predicted.
    return kept_ * static_cast<float>((threshold_ - 1 - draw) >> 31U);
  }

 private:
  static constexpr unsigned kBits = 24;
  static constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15U;

  // SplitMix64's.
  static constexpr std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t start_;
  std::uint32_t threshold_;
  float kept_;
};

}  // namespace flatout::inline ops

#include "inspect/gap.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>

namespace flatout::inline inspect {
namespace {

// So many standard deviations leave that share of a normal distribution outside.
double deviations_for(double share) {
  double deviations = 0;
  for (int halving = 0; halving < 30; ++halving) {
    const double further = deviations + std::ldexp(8, -halving);
    if (std::erfc(further / std::numbers::sqrt2) > share) deviations = further;
  }
  return deviations;
}

}  // namespace

// The variance is the sum of each unit's squared pull on the difference. On the same images that is
// McNemar's test, and on different ones the test of two proportions.
Gap gap_between(const std::vector<Answer>& better, const std::vector<Answer>& worse,
                int comparisons) {
  Gap gap;
  std::map<std::uint64_t, double> pulls;
  double continuity = 0;
  for (const auto& [answers, sign] : {std::pair(&better, 1), std::pair(&worse, -1)}) {
    const auto count = static_cast<double>(answers->size());
    const double accuracy =
        static_cast<double>(std::ranges::count(*answers, true, &Answer::is_right)) / count;
    for (const Answer& answer : *answers)
      pulls[answer.unit] += sign * ((answer.is_right ? 1 : 0) - accuracy) / count;
    gap.size += sign * accuracy;
    continuity += 0.5 / count;
  }
  double variance = 0;
  for (const auto& [unit, pull] : pulls) variance += pull * pull;
  const double reach = deviations_for(0.05 / comparisons) * std::sqrt(variance) + continuity;
  gap.low = std::max(-1.0, gap.size - reach);
  gap.high = std::min(1.0, gap.size + reach);

  std::set<std::uint64_t> images;
  for (const Answer& answer : better) images.insert(answer.image);
  gap.shared_images = std::ranges::count_if(
      worse, [&](const Answer& answer) { return images.contains(answer.image); });
  return gap;
}

}  // namespace flatout::inline inspect

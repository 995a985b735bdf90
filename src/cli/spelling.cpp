#include "cli/spelling.h"

#include <algorithm>
#include <numeric>

namespace flatout::cli {
namespace {

// Counts letters that are added, lost or changed, and neighbours that are swapped.
std::size_t slips_between(const std::string& one, const std::string& other) {
  std::vector slips(one.size() + 1, std::vector<std::size_t>(other.size() + 1));
  std::iota(slips[0].begin(), slips[0].end(), 0);
  for (std::size_t i = 1; i <= one.size(); ++i) {
    slips[i][0] = i;
    for (std::size_t j = 1; j <= other.size(); ++j) {
      slips[i][j] = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1,
                              slips[i - 1][j - 1] + (one[i - 1] == other[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
        slips[i][j] = std::min(slips[i][j], slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

std::string likely_meant(const std::string& typed, const std::vector<std::string>& names) {
  constexpr std::size_t kLongestName = 40;
  if (typed.size() > kLongestName) return "";
  std::string best;
  std::size_t fewest = 1 + (typed.size() + 1) / 3;
  for (const std::string& name : names) {
    std::size_t slips = slips_between(typed, name);
    // As in --batch for --batch-size, or evaluate for eval.
    if (std::min(typed.size(), name.size()) >= 4 &&
        (name.starts_with(typed) || typed.starts_with(name)))
      slips = std::min<std::size_t>(slips, 1);
    if (slips >= fewest) continue;
    fewest = slips;
    best = name;
  }
  return best;
}

}  // namespace flatout::cli

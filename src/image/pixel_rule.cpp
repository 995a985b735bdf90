#include "image/pixel_rule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

#include "base/error.h"
#include "image/raster.h"

namespace flatout::inline image {
namespace {

constexpr auto kAlphaNames =
    std::to_array<std::string_view>({"contrast", "white", "black", "drop"});

bool is_given(const std::string& text) { return !text.empty() && text != "auto"; }

// Empty unless `text` is numbers with commas or spaces between them.
template <class Number>
std::vector<Number> numbers_in(std::string_view text) {
  constexpr std::string_view kSeparators = ", ";
  std::vector<Number> numbers;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;
       at = text.find_first_not_of(kSeparators, at)) {
    const std::size_t end = std::min(text.find_first_of(kSeparators, at), text.size());
    const auto read = std::from_chars(&text[at], text.data() + end, numbers.emplace_back());
    if (read.ec != std::errc() || read.ptr != text.data() + end) return {};
    at = end;
  }
  return numbers;
}

std::vector<int> parse_bands(const std::string& text) {
  std::vector<int> bands = numbers_in<int>(text);
  if ((bands.size() != 1 && bands.size() != 3) || std::ranges::min(bands) < 1 ||
      std::ranges::max(bands) > kMostBands) {
    reject("--bands is \"{}\"; give one band or three, counted from 1, such as 4 or 4,3,2", text);
  }
  return bands;
}

ValueRange parse_range(const std::string& text) {
  const std::vector<double> ends = numbers_in<double>(text);
  if (ends.size() != 2 || !(std::abs(ends[0]) < kNoData && std::abs(ends[1]) < kNoData) ||
      !(ends[1] - ends[0] > 1 / kNoData)) {
    reject(
        "--pixel-range is \"{}\"; give the value for black and a higher one for white, such as "
        "0,4095",
        text);
  }
  return {ends[0], ends[1]};
}

Alpha parse_alpha(const std::string& text) {
  const auto* name = std::ranges::find(kAlphaNames, text);
  if (name == kAlphaNames.end()) {
    reject("--alpha is \"{}\"; use contrast, white, black or drop", text);
  }
  return static_cast<Alpha>(name - kAlphaNames.begin());
}

}  // namespace

PixelRule overridden(PixelRule rule, const PixelFlags& flags) {
  if (is_given(flags.bands)) rule.bands = parse_bands(flags.bands);
  if (is_given(flags.pixel_range)) rule.range = parse_range(flags.pixel_range);
  if (is_given(flags.alpha)) rule.alpha = parse_alpha(flags.alpha);
  return rule;
}

PixelFlags flags_of(const PixelRule& rule) {
  PixelFlags flags{.bands = fmt::format("{}", fmt::join(rule.bands, ","))};
  if (rule.range) flags.pixel_range = fmt::format("{},{}", rule.range->black, rule.range->white);
  if (rule.alpha) flags.alpha = kAlphaNames.at(static_cast<std::size_t>(*rule.alpha));
  return flags;
}

std::string describe(const PixelRule& rule) {
  const PixelFlags flags = flags_of(rule);
  std::vector<std::string> words;
  if (!rule.bands.empty()) words.push_back("--bands " + flags.bands);
  if (rule.range) words.push_back("--pixel-range " + flags.pixel_range);
  if (rule.alpha) words.push_back("--alpha " + flags.alpha);
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace flatout::inline image

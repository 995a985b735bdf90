#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flatout::inline image {

enum class Alpha : std::uint8_t {
  contrast,  // laid on white, or on black if what is visible is nearly white
  white,
  black,
  drop,  // the stored colours are used
};

// The stored values that become 0 and 255.
struct ValueRange {
  double black = 0;
  double white = 0;

  bool operator==(const ValueRange&) const = default;
};

// How a file's samples become 8-bit grey or RGB. A member is set if a flag or the training images
// called for it. Without it, an image that would be misread is refused.
struct PixelRule {
  std::vector<int> bands;           // one or three, counted from 1
  std::optional<ValueRange> range;  // of samples wider than 8 bits
  std::optional<Alpha> alpha;
  // For what was stored before there were rules: unless a member says otherwise, alpha and further
  // bands are dropped, and 16 bits are scaled however few of them are used.
  bool legacy = false;

  bool is_settled() const { return !bands.empty() || range || alpha; }
  Alpha alpha_in_effect() const {
    return alpha.value_or(legacy || !bands.empty() ? Alpha::drop : Alpha::contrast);
  }
  // True if it leaves 8-bit grey and RGB pixels as they are.
  bool keeps_colours() const { return bands.empty() || bands == std::vector{1, 2, 3}; }
  bool operator==(const PixelRule&) const = default;
};

// The values of --bands, --pixel-range and --alpha. One that is empty or "auto" sets nothing.
struct PixelFlags {
  std::string bands;
  std::string pixel_range;
  std::string alpha;
};

// `rule` with what the flags set. Rejects a value that makes no sense.
PixelRule overridden(PixelRule rule, const PixelFlags& flags);
PixelFlags flags_of(const PixelRule& rule);
// Such as "--bands 4 --pixel-range 0,4095"; empty if nothing is settled.
std::string describe(const PixelRule& rule);

}  // namespace flatout::inline image

#include "models/input_flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "base/error.h"
#include "image/image_size.h"

namespace flatout::inline models {
namespace {

void set_channels(const std::string& text, const char* flag, double least, int channels,
                  std::vector<float>& values) {
  std::vector<float> given = parse_channel_values(text, flag);
  if (given.empty()) return;
  for (const float value : given) {
    if (value > 1) {
      reject("--{} is {}, but it is for pixels scaled to [0, 1]; divide each number by 255", flag,
             text);
    }
    if (value < least) reject("--{} is {}; give numbers from {} to 1", flag, text, least);
  }
  if (given.size() == 1) given.assign(channels, float{given[0]});
  if (std::ssize(given) != channels) {
    reject("--{} has {} numbers, but the model takes {}; give {}", flag, given.size(),
           channels == 1 ? "grey images" : "RGB images", channels == 1 ? "one" : "one or three");
  }
  values = std::move(given);
}

}  // namespace

std::vector<float> parse_channel_values(const std::string& text, const char* flag) {
  // People paste these from Python.
  std::string plain = text;
  std::ranges::replace_if(
      plain,
      [](char letter) { return std::string_view(",[]()").find(letter) != std::string::npos; }, ' ');
  std::istringstream words(plain);
  std::vector<float> values;
  bool valid = true;
  for (std::string word; valid && words >> word;) {
    float& value = values.emplace_back();
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    valid = error == std::errc() && end == word.data() + word.size() && std::isfinite(value);
  }
  const bool whole = text.empty() || values.size() == 1 || values.size() == 3;
  if (!valid || !whole) {
    reject("--{} is \"{}\"; give one number or three, with decimal points, such as 0.5,0.45,0.4",
           flag, text);
  }
  if (values.size() == 3 && std::ranges::count(values, values[0]) == 3) values.resize(1);
  return values;
}

void apply_flags(const PreprocessingOptions& flags, Preprocessing& input) {
  set_channels(flags.mean, "mean", -1, input.channels, input.mean);
  set_channels(flags.std, "std", 1e-6, input.channels, input.deviation);
  if (!flags.crop_pct) return;
  if (!(*flags.crop_pct >= 0.25 && *flags.crop_pct <= 1)) {
    reject("--crop-pct is {}; give a share from 0.25 to 1, such as 0.875", *flags.crop_pct);
  }
  if (input.fit == Fit::squash) input.fit = Fit::center_crop;
  input.crop_fraction = *flags.crop_pct;
}

void override_input(Preprocessing& preprocessing, const std::string& img_size,
                    const std::string& fit, std::optional<double> crop_pct) {
  if (!img_size.empty()) {
    const ImageSize size = parse_image_size(img_size);
    preprocessing.height = size.height;
    preprocessing.width = size.width;
  }
  if (!fit.empty()) preprocessing.fit = parse_fit(fit);
  if (!fit.empty() && preprocessing.fit == Fit::squash && crop_pct.value_or(1) != 1)
    reject("--fit squash keeps the whole image, but --crop-pct is {}; leave one out", *crop_pct);
}

}  // namespace flatout::inline models

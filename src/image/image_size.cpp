#include "image/image_size.h"

#include <charconv>
#include <string_view>

#include "base/error.h"

namespace flatout::inline image {

ImageSize parse_image_size(const std::string& text) {
  constexpr int kLargestSide = 8192;
  const auto side = [&](std::string_view digits) {
    int value = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value).ptr != end || value < 1 ||
        value > kLargestSide) {
      reject("--img-size \"{}\" is not a size from 1 to {}; write 224, or 224x320 (height first)",
             text, kLargestSide);
    }
    return value;
  };
  const std::string_view whole = text;
  const std::size_t cross = whole.find_first_of("xX");
  if (cross == std::string_view::npos) return {side(whole), side(whole)};
  return {side(whole.substr(0, cross)), side(whole.substr(cross + 1))};
}

std::string to_string(ImageSize size) { return fmt::format("{}x{}", size.height, size.width); }

Fit parse_fit(const std::string& text) {
  if (text != "crop" && text != "squash") reject("--fit is \"{}\"; use crop or squash", text);
  return text == "crop" ? Fit::center_crop : Fit::squash;
}

}  // namespace flatout::inline image

#include "ops/window.h"

#include "base/error.h"

namespace flatout::inline ops {

Shape Window::slide_over(const Shape& input, std::int64_t output_channels) const {
  if (size < 1 || stride < 1 || padding < 0) reject("the window {} is impossible", describe());
  const auto positions = [&](std::int64_t extent) {
    const std::int64_t travel = extent + 2 * padding - size + (ceil ? stride - 1 : 0);
    if (travel < 0) {
      reject("input {} is smaller than the window {}; use a larger --img-size", to_string(input),
             describe());
    }
    const std::int64_t last = travel / stride;
    const bool starts_past_input = ceil && last * stride >= extent + padding;
    return starts_past_input ? last : last + 1;
  };
  return {input[0], positions(input[1]), positions(input[2]), output_channels};
}

Shape Window::pool_over(const Shape& input) const {
  if (size >= 1 && padding > size / 2) {
    reject("the window is {}, but its padding may be {} at most, half its size", describe(),
           size / 2);
  }
  return slide_over(input, input[3]);
}

std::string Window::describe() const {
  return fmt::format("{0}x{0} stride {1} padding {2}{3}", size, stride, padding,
                     ceil ? " ceil" : "");
}

}  // namespace flatout::inline ops

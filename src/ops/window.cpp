#include "ops/window.h"

#include "base/error.h"

namespace flatout {

Shape Window::slide_over(const Shape& input, std::int64_t output_channels) const {
  if (size < 1 || stride < 1 || padding < 0) reject("the window {} is impossible", describe());
  const auto positions = [&](std::int64_t extent) {
    if (extent + 2 * padding < size) {
      reject("input {} is smaller than the window {}; use a larger --img-size", to_string(input),
             describe());
    }
    return (extent + 2 * padding - size) / stride + 1;
  };
  return {input[0], positions(input[1]), positions(input[2]), output_channels};
}

std::string Window::describe() const {
  return fmt::format("{0}x{0} stride {1} padding {2}", size, stride, padding);
}

}  // namespace flatout

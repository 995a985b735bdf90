#include "comm/sum.h"

#include <array>

#include "base/half.h"

namespace flatout::inline comm {
namespace {

void store(float sum, float& to) { to = sum; }
void store(float sum, BFloat16& to) { to = BFloat16::nearest(sum); }

template <class Number>
void add_numbers(const std::vector<const std::byte*>& terms, std::int64_t count, std::byte* to) {
  constexpr std::int64_t kRun = 256;
  std::array<float, kRun> sums{};
  const auto add_run = [&](std::int64_t first, auto length) {
    sums.fill(0);
    for (const std::byte* term : terms) {
      const Number* values = reinterpret_cast<const Number*>(term) + first;
      for (std::int64_t i = 0; i < length; ++i) sums[i] += static_cast<float>(values[i]);
    }
    for (std::int64_t i = 0; i < length; ++i)
      store(sums[i], reinterpret_cast<Number*>(to)[first + i]);
  };
  std::int64_t first = 0;
  // The constant length lets the compiler use vectors.
  for (; first + kRun <= count; first += kRun) {
    add_run(first, std::integral_constant<std::int64_t, kRun>());
  }
  add_run(first, count - first);
}

}  // namespace

void add_up(const std::vector<const std::byte*>& terms, Group::Number number, std::int64_t count,
            std::byte* to) {
  (number == Group::Number::f32 ? add_numbers<float> : add_numbers<BFloat16>)(terms, count, to);
}

}  // namespace flatout::inline comm

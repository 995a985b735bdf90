#include "comm/group.h"

#include <cmath>
#include <cstring>

namespace flatout::inline comm {
namespace {

class Alone final : public Group {
 public:
  void start_reduce(const void* data, const Parts& parts, Number number, void* own) override {
    std::memmove(own, data, parts[0].size() * (number == Number::f32 ? 4 : 2));
  }
  void start_share(void* /*data*/, const Parts& /*parts*/, int /*element_bytes*/) override {}
  void wait() override {}
  void set_deadline(double /*seconds*/) override {}
  double deadline() const override { return HUGE_VAL; }
  void check_deadline(double /*seconds_waited*/) override {}
};

}  // namespace

Parts even_parts(std::int64_t elements, int ranks) {
  Parts parts;
  for (int rank = 0; rank < ranks; ++rank) parts.push_back(part_of(elements, ranks, rank));
  return parts;
}

std::string Group::broadcast(const std::string& own) {
  const std::vector<char> text = join(is_leader() ? std::span(own) : std::span<const char>());
  return {text.begin(), text.end()};
}

unsigned Group::any(unsigned bits) {
  if (size() == 1) return bits;
  for (const unsigned other : gather(bits)) bits |= other;
  return bits;
}

Group& alone() {
  static Alone group;
  return group;
}

}  // namespace flatout::inline comm

#include "base/byte_size.h"

#include <charconv>
#include <cmath>
#include <string>

#include "base/error.h"

namespace flatout::inline base {

std::int64_t parse_byte_size(std::string_view text, std::string_view flag) {
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  std::string unit;
  for (const char letter : text.substr(rest - text.data())) {
    if (letter != ' ') unit += letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
  }
  if (unit.ends_with('B')) unit.pop_back();
  const std::size_t prefix = std::string_view("KMGT").find(unit.substr(0, 1));
  if (!unit.empty() && prefix != std::string_view::npos) {
    const bool binary = unit.substr(1) == "I";
    amount *= std::pow(binary ? 1024 : 1000, prefix + 1);
    unit.erase(0, binary ? 2 : 1);
  }
  if (error != std::errc() || !unit.empty() || !(amount >= 0 && amount < 1e18)) {
    reject("{} \"{}\" is not a size; write it like 512MB or 4GB", flag, text);
  }
  return std::llround(amount);
}

}  // namespace flatout::inline base

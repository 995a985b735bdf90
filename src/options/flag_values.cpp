#include "options/flag_values.h"

#include <charconv>
#include <cmath>
#include <map>

#include "base/error.h"

namespace flatout::inline options {
namespace {

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

}  // namespace

std::optional<double> parse_amount(const std::string& text) {
  const std::string digits = trimmed(text);
  const char* end = digits.data() + digits.size();
  double number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number) || number < 0) return {};
  return number;
}

NamedNumber parse_named_number(const std::string& text, const char* flag, const char* example) {
  const std::size_t sign = text.rfind('=');
  const std::optional<double> number =
      sign == std::string::npos ? std::nullopt : parse_amount(text.substr(sign + 1));
  if (!number) {
    reject("--{} has \"{}\"; give a name and a number that is 0 or more, such as {}", flag, text,
           example);
  }
  return {trimmed(text.substr(0, sign)), *number};
}

double parse_seconds(const std::string& text, const char* flag) {
  if (text.empty()) return HUGE_VAL;
  const std::map<std::string, double> units{{"", 1},     {"s", 1},    {"m", 60},
                                            {"min", 60}, {"h", 3600}, {"d", 86400}};
  const std::size_t split = text.find_last_of("0123456789") + 1;
  const std::optional<double> amount = parse_amount(text.substr(0, split));
  const auto unit = units.find(trimmed(text.substr(split)));
  if (!amount || unit == units.end()) {
    reject("--{} is \"{}\"; give a time such as 90s, 15m or 1.5h", flag, text);
  }
  return *amount * unit->second;
}

}  // namespace flatout::inline options

#pragma once

#include <optional>
#include <string>

#include "flatout/text.h"

// Flags whose text has a form of its own. The readers throw InputError, naming `flag`.

namespace flatout::inline options {

// Nothing unless all of `text` is a finite number, 0 or more.
std::optional<double> parse_amount(const std::string& text);

struct NamedNumber {
  std::string name;
  double number = 0;
};
NamedNumber parse_named_number(const std::string& text, const char* flag, const char* example);

// "90", "90s", "15m", "1.5h" or "2d". Empty text is for ever.
double parse_seconds(const std::string& text, const char* flag);

}  // namespace flatout::inline options

#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "flatout/text.h"

namespace flatout::inline formats {

// Why a weight file cannot be used, and the remedy. The reader's entry point adds the file's name.
struct Unusable : std::runtime_error {
  Unusable(std::string_view cause, std::string_view remedy)
      : std::runtime_error(fmt::format("{}; {}", cause, remedy)) {}
};

template <class... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> cause, Args&&... args) {
  throw Unusable(fmt::format(cause, std::forward<Args>(args)...),
                 "check that it is the right file, or get a fresh copy");
}

// For text from the file, which may be long and hold any bytes.
inline std::string quote(std::string_view text) {
  return '"' + printable(text.substr(0, 120)) + '"';
}

}  // namespace flatout::inline formats

#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "flatout/error.h"

namespace flatout::inline base {

// For a user's mistake: name the file or option, the cause and the remedy.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

// For everything else: the machine failed, or we did.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw std::runtime_error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace flatout::inline base

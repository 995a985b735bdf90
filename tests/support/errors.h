#pragma once

#include <string>

#include "flatout/error.h"

namespace flatout::testing {

// The message of the error that `action` throws, for matching with HasSubstr.
template <class Error = InputError, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace flatout::testing

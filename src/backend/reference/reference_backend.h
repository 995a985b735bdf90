#pragma once

#include <memory>

#include "backend/backend.h"

namespace flatout::inline backend {

// Plain loops with double accumulation: the standard that the other back ends are tested against.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace flatout::inline backend

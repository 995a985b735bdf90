#pragma once

#include <cstddef>
#include <vector>

#include "comm/group.h"

namespace flatout::inline comm {

constexpr int bytes_of(Group::Number number) { return number == Group::Number::f32 ? 4 : 2; }

// Adds `count` numbers of each term, in fp32 and in the terms' order, so that the result has one
// rounding and is the same in every run. `to` may be one of the terms.
void add_up(const std::vector<const std::byte*>& terms, Group::Number number, std::int64_t count,
            std::byte* to);

}  // namespace flatout::inline comm

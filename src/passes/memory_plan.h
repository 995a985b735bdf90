#pragma once

#include <cstdint>
#include <vector>

namespace flatout::inline passes {

// Every block starts on a multiple of this, which suits cache lines and cuDNN alike.
constexpr std::int64_t kAlignment = 256;

// Memory that is in use from launch `first` to launch `last`, both included.
struct Block {
  std::int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  std::vector<std::int64_t> offsets;  // of each block
  std::int64_t bytes = 0;
};

// Places blocks so that no two in use at one time overlap.
MemoryPlan plan_memory(const std::vector<Block>& blocks);

}  // namespace flatout::inline passes

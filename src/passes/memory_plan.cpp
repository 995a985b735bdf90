#include "passes/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"

namespace flatout::inline passes {
namespace {

// Gives each block, in `order`, the lowest place that is free for its whole life.
MemoryPlan place(const std::vector<Block>& blocks, const std::vector<int>& order) {
  MemoryPlan plan{std::vector<std::int64_t>(blocks.size())};
  std::vector<int> placed;  // by offset
  for (const int index : order) {
    const Block& block = blocks[index];
    if (block.bytes == 0) continue;
    std::int64_t offset = 0;
    for (const int other : placed) {
      if (blocks[other].last < block.first || block.last < blocks[other].first) continue;
      if (offset + block.bytes <= plan.offsets[other]) break;
      offset = std::max(offset, round_up(plan.offsets[other] + blocks[other].bytes, kAlignment));
    }
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + block.bytes);
    const auto after = std::find_if(placed.begin(), placed.end(),
                                    [&](int other) { return plan.offsets[other] > offset; });
    placed.insert(after, index);
  }
  return plan;
}

template <class Key>
MemoryPlan place_by(const std::vector<Block>& blocks, const Key& key) {
  std::vector<int> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int left, int right) { return key(blocks[left]) > key(blocks[right]); });
  return place(blocks, order);
}

}  // namespace

MemoryPlan plan_memory(const std::vector<Block>& blocks) {
  // Longest-lived first suits training, whose lifetimes nest; largest first suits inference.
  MemoryPlan by_size = place_by(blocks, [](const Block& block) { return block.bytes; });
  MemoryPlan by_life =
      place_by(blocks, [](const Block& block) { return block.last - block.first; });
  return by_size.bytes <= by_life.bytes ? by_size : by_life;
}

}  // namespace flatout::inline passes

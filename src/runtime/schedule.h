#pragma once

#include <vector>

#include "backend/backend.h"
#include "graph/graph.h"
#include "passes/memory_plan.h"

namespace flatout::inline runtime {

// One launch: a node's kernel, or the packing of one of its inputs.
struct Slot {
  int node = 0;
  bool packs = false;
  Phase phase = Phase::compute;
};

// The order of a graph's launches, and the blocks of memory they need.
struct Schedule {
  static constexpr int kNoBlock = -1;

  std::vector<Slot> slots;
  std::vector<Block> blocks;
  std::vector<int> value_blocks;    // by value; none for state. In-place results share a block.
  std::vector<int> scratch_blocks;  // by node
  std::vector<int> packed_blocks;   // by node
  int step_block = kNoBlock;        // holds the copies of the StepValues
};

// `kernels` has one for each node.
Schedule make_schedule(const Graph& graph, const std::vector<Kernel>& kernels,
                       std::int64_t step_copies);

// The values that a slot reads, by position in its node; kNoValue for the others.
std::vector<ValueId> inputs_read(const Node& node, const Kernel& kernel, const Slot& slot);

}  // namespace flatout::inline runtime

#include "runtime/schedule.h"

#include <algorithm>

#include "ops/tiling.h"

namespace flatout::inline runtime {
namespace {

constexpr int kNever = -1;

std::vector<Slot> order_slots(const Graph& graph, const std::vector<Kernel>& kernels) {
  const bool trains = !graph.nodes.empty() && graph.nodes.back().phase == Phase::update;
  const auto packed_input = [&](std::size_t node) {
    const auto& packing = kernels[node].packing;
    return packing ? graph.nodes[node].inputs[packing->input] : kNoValue;
  };
  std::vector<Slot> slots;
  std::vector<bool> packed(graph.nodes.size());
  // Packing right after a value is made lets that value's memory go at once.
  const auto pack_ahead = [&](ValueId value) {
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
      if (packed_input(node) != value) continue;
      slots.push_back({node, true, Phase::prepare});
      packed[node] = true;
    }
  };
  for (ValueId value = 0; value < std::ssize(graph.values) && !trains; ++value) {
    if (graph.values[value].storage == Storage::state) pack_ahead(value);
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (kernels[index].packing && !packed[index]) slots.push_back({index, true, node.phase});
    slots.push_back({index, false, node.phase});
    if (node.phase != Phase::prepare) continue;
    for (const ValueId output : node.outputs) pack_ahead(output);
  }
  return slots;
}

class BlockAssigner {
 public:
  BlockAssigner(const Graph& graph, const std::vector<Kernel>& kernels, Schedule& schedule)
      : graph_(graph),
        kernels_(kernels),
        schedule_(schedule),
        end_(static_cast<int>(schedule.slots.size())),
        last_read_(graph.values.size(), kNever) {}

  void run(std::int64_t step_copies) {
    for (int time = 0; time < end_; ++time) {
      for (const ValueId input : reads_at(time)) {
        if (input != kNoValue) last_read_[input] = time;
      }
    }
    schedule_.value_blocks.assign(graph_.values.size(), Schedule::kNoBlock);
    schedule_.scratch_blocks.assign(graph_.nodes.size(), Schedule::kNoBlock);
    schedule_.packed_blocks = schedule_.scratch_blocks;
    schedule_.step_block = add_block(step_copies * sizeof(StepValues), 0, end_);
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      if (graph_.values[value].storage != Storage::input) continue;
      schedule_.value_blocks[value] = add_block(graph_.type(value).bytes(), 0, end_);
    }
    for (int time = 0; time < end_; ++time) assign(time);
  }

 private:
  std::vector<ValueId> reads_at(int time) const {
    const Slot& slot = schedule_.slots[time];
    return inputs_read(graph_.nodes[slot.node], kernels_[slot.node], slot);
  }

  int add_block(std::int64_t bytes, int first, int last) {
    schedule_.blocks.push_back({bytes, first, last});
    return static_cast<int>(schedule_.blocks.size()) - 1;
  }

  // What is prepared once and read by every step must never be overwritten.
  int end_of_life(int born, int last_read) const {
    if (last_read == kNever) return born;
    const bool kept = schedule_.slots[born].phase == Phase::prepare &&
                      schedule_.slots[last_read].phase != Phase::prepare;
    return kept ? end_ : last_read;
  }

  // The block of a dying input that the kernel may overwrite with this output.
  int reusable_block(int time, int output) const {
    const int index = schedule_.slots[time].node;
    const Node& node = graph_.nodes[index];
    for (const InPlace& pair : kernels_[index].in_place) {
      const ValueId input = node.input(pair.input);
      if (pair.output != output || input == kNoValue) continue;
      const int block = schedule_.value_blocks[input];
      const bool read_once = std::count(node.inputs.begin(), node.inputs.end(), input) == 1;
      if (block != Schedule::kNoBlock && schedule_.blocks[block].last == time && read_once) {
        return block;
      }
    }
    return Schedule::kNoBlock;
  }

  void assign(int time) {
    const Slot& slot = schedule_.slots[time];
    const Kernel& kernel = kernels_[slot.node];
    if (slot.packs) {
      const int last = slot.phase == Phase::prepare ? end_ : time + 1;
      schedule_.packed_blocks[slot.node] = add_block(kernel.packing->bytes, time, last);
      return;
    }
    schedule_.scratch_blocks[slot.node] = add_block(kernel.scratch_bytes, time, time);
    const std::vector<ValueId>& outputs = graph_.nodes[slot.node].outputs;
    for (int position = 0; position < std::ssize(outputs); ++position) {
      const ValueId output = outputs[position];
      const bool for_host = graph_.values[output].storage == Storage::output;
      int block = reusable_block(time, position);
      if (block == Schedule::kNoBlock) block = add_block(graph_.type(output).bytes(), time, time);
      schedule_.blocks[block].last = for_host ? end_ : end_of_life(time, last_read_[output]);
      // Earlier tiles lie in it while the nodes before it run again.
      if (graph_.nodes[slot.node].as<PutRows>() != nullptr) schedule_.blocks[block].first = 0;
      schedule_.value_blocks[output] = block;
    }
  }

  const Graph& graph_;
  const std::vector<Kernel>& kernels_;
  Schedule& schedule_;
  int end_;
  std::vector<int> last_read_;
};

}  // namespace

std::vector<ValueId> inputs_read(const Node& node, const Kernel& kernel, const Slot& slot) {
  std::vector<ValueId> inputs = node.inputs;
  for (int position = 0; kernel.packing && position < std::ssize(inputs); ++position) {
    if ((position == kernel.packing->input) != slot.packs) inputs[position] = kNoValue;
  }
  return inputs;
}

Schedule make_schedule(const Graph& graph, const std::vector<Kernel>& kernels,
                       std::int64_t step_copies) {
  Schedule schedule{order_slots(graph, kernels)};
  BlockAssigner(graph, kernels, schedule).run(step_copies);
  return schedule;
}

}  // namespace flatout::inline runtime

#include "runtime/program.h"

#include "base/error.h"
#include "ops/tiling.h"
#include "runtime/tile_loop.h"

namespace flatout {

SupportQuery support_of(const Backend& backend) {
  return [&backend](const Signature& node) { return !backend.objection(node).has_value(); };
}

Program::Program(Graph graph, Backend& backend, const Ranks& ranks)
    : graph_(std::move(graph)), backend_(backend) {
  verify(graph_);
  for (const Value& value : graph_.values) {
    if (value.storage == Storage::input && value.type.shape.size() > 1)
      rows_ = std::max(rows_, value.type.shape[0]);
  }
  for (const Node& node : graph_.nodes) {
    const Signature signature = graph_.signature(node);
    if (node.as<Collective>() != nullptr) {
      kernels_.push_back(prepare_collective(signature, backend_, ranks));
      continue;
    }
    if (const auto objection = backend_.objection(signature)) {
      reject("{} cannot run {} \"{}\": {}", backend_.description(), node.op->name(), node.name,
             *objection);
    }
    kernels_.push_back(backend_.prepare(signature));
  }
  schedule_ = make_schedule(graph_, kernels_);
  plan_ = plan_memory(schedule_.blocks);
  for (int index = 0; index < std::ssize(schedule_.slots); ++index) {
    const Node& node = graph_.nodes[schedule_.slots[index].node];
    if (const auto* take = node.as<TakeRows>()) tiled_ = {{index, index}, take->rows};
    if (const auto* put = node.as<PutRows>()) {
      tiled_.slots.end = index + 1;
      tiled_.tiles = divide_up(put->rows, tiled_.rows);
    }
  }
}

void Program::bind(const State& state, DeviceBuffer arena, const std::string& variant) {
  arena_ = std::move(arena);
  const auto address = [&](ValueId id) -> void* {
    if (id == kNoValue) return nullptr;
    const Value& value = graph_.values[id];
    if (value.storage != Storage::state) return block_address(schedule_.value_blocks[id]);
    const std::string preferred = value.name + variant;
    return state.address(state.has(preferred) ? preferred : value.name, value.type);
  };
  launches_.clear();
  std::array<std::vector<Launch>, kPhaseCount> by_phase;
  for (const Slot& slot : schedule_.slots) {
    const Node& node = graph_.nodes[slot.node];
    const Kernel& kernel = kernels_[slot.node];
    Launch launch{slot.packs ? kernel.packing->enqueue : kernel.enqueue};
    launch.replayable = kernel.replayable;
    launch.label = fmt::format("{} {}", node.op->name(), node.name);
    KernelArgs& args = launch.args;
    for (const ValueId input : inputs_read(node, kernel, slot))
      args.inputs.push_back(address(input));
    args.packed = block_address(schedule_.packed_blocks[slot.node]);
    if (!slot.packs) {
      for (const ValueId output : node.outputs) args.outputs.push_back(address(output));
      args.scratch = block_address(schedule_.scratch_blocks[slot.node]);
      args.step = static_cast<const StepValues*>(block_address(schedule_.step_block));
    }
    const bool in_tiles = is_tiled(std::ssize(launches_));
    launches_.push_back(launch);
    if (std::ssize(launches_) == tiled_.slots.end) {
      launch.enqueue = TileLoop({launches_.begin() + tiled_.slots.begin, launches_.end()},
                                static_cast<int>(tiled_.rows));
    } else if (in_tiles) {
      continue;
    }
    by_phase[static_cast<int>(slot.phase)].push_back(std::move(launch));
  }
  for (int phase = 0; phase < kPhaseCount; ++phase) {
    executables_[phase] = backend_.link(std::move(by_phase[phase]));
  }
}

void Program::set_step(const StepValues& step) {
  step_ = step;
  backend_.upload(block_address(schedule_.step_block), &step, sizeof step);
}

void Program::write(ValueId input, const void* host, std::int64_t rows) {
  backend_.upload(block_address(schedule_.value_blocks[input]), host, bytes_of_rows(input, rows));
}

void Program::run(Phase phase) {
  last_steps_[static_cast<int>(phase)] = step_;
  executables_[static_cast<int>(phase)]->enqueue(is_whole_batch());
}

void Program::read(ValueId output, void* host, std::int64_t rows) {
  backend_.download(host, block_address(schedule_.value_blocks[output]),
                    bytes_of_rows(output, rows));
}

std::vector<LaunchTime> Program::launches(Phase phase) const {
  std::vector<LaunchTime> work;
  for (const Slot& slot : schedule_.slots) {
    if (slot.phase != phase) continue;
    const Node& node = graph_.nodes[slot.node];
    if (slot.packs) {
      const auto bytes = static_cast<double>(kernels_[slot.node].packing->bytes);
      work.push_back({"pack", node.name, 0, 0, 2 * bytes});
      continue;
    }
    const Signature signature = graph_.signature(node);
    std::int64_t bytes = kernels_[slot.node].repeated_bytes;
    for (const TensorType& type : signature.outputs) bytes += type.bytes();
    for (int position = 0; position < signature.inputs.size(); ++position) {
      if (!signature.inputs.has(position)) continue;
      bytes += signature.inputs[position].bytes() * (node.op->writes(position) ? 2 : 1);
    }
    const double repeats = repeats_of(&slot - schedule_.slots.data());
    work.push_back({std::string(node.op->name()), node.name, 0,
                    repeats * node.op->flops(signature.inputs),
                    repeats * static_cast<double>(bytes)});
  }
  return work;
}

std::vector<LaunchTime> Program::run_timed(Phase phase) {
  set_step(last_steps_[static_cast<int>(phase)].value_or(step_));
  std::vector<LaunchTime> times = launches(phase);
  auto time = times.begin();
  const StepValues first_tile{static_cast<std::int32_t>(tiled_.rows)};
  for (int index = 0; index < std::ssize(launches_); ++index) {
    if (schedule_.slots[index].phase != phase) continue;
    Launch launch = launches_[index];
    launch.args.whole_batch = is_whole_batch();
    if (is_tiled(index)) launch.args.step = &first_tile;
    (time++)->seconds = repeats_of(index) * backend_.time([&] { launch.enqueue(launch.args); });
  }
  return times;
}

void* Program::block_address(int block) const {
  return block == Schedule::kNoBlock ? nullptr : arena_.get() + plan_.offsets[block];
}

std::int64_t Program::bytes_of_rows(ValueId value, std::int64_t rows) const {
  const TensorType& type = graph_.type(value);
  if (rows > type.shape[0]) {
    fail("{} rows do not fit \"{}\", which is {}", rows, graph_.values[value].name,
         to_string(type));
  }
  return type.bytes() / type.shape[0] * rows;
}

}  // namespace flatout

#include "runtime/program.h"

#include "base/error.h"
#include "ops/tiling.h"
#include "runtime/tile_loop.h"

namespace flatout::inline runtime {

SupportQuery support_of(const Backend& backend) {
  return [&backend](const Signature& node) { return !backend.why_unsupported(node).has_value(); };
}

Program::Program(Graph graph, Backend& backend, const Ranks& ranks)
    : graph_(std::move(graph)), backend_(backend) {
  verify(graph_);
  for (const Value& value : graph_.values) {
    if (value.storage == Storage::input && value.type.shape.size() > 1)
      samples_ = std::max(samples_, value.type.shape[0]);
  }
  if (graph_.samples > 0) samples_ = graph_.samples;
  assign_step_values();
  for (const Node& node : graph_.nodes) {
    const Signature signature = graph_.signature(node);
    if (node.as<Collective>() != nullptr) {
      kernels_.push_back(prepare_collective(signature, backend_, ranks));
      continue;
    }
    if (const auto reason = backend_.why_unsupported(signature)) {
      reject("{} cannot run {} \"{}\": {}", backend_.description(), node.op->name(), node.name,
             *reason);
    }
    kernels_.push_back(backend_.prepare(signature));
  }
  schedule_ = make_schedule(graph_, kernels_, std::ssize(step_copies_));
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

void Program::assign_step_values() {
  const std::vector<std::int64_t> rows = rows_per_sample(graph_);
  for (const Node& node : graph_.nodes) {
    const auto batch = std::ranges::find_if(
        node.inputs, [&](ValueId input) { return input != kNoValue && rows[input] > 0; });
    const std::int64_t factor = batch != node.inputs.end() ? rows[*batch] : 1;
    const auto known = std::ranges::find(row_factors_, factor);
    node_steps_.push_back(known - row_factors_.begin());
    if (known == row_factors_.end()) row_factors_.push_back(factor);
  }
  step_copies_.resize(row_factors_.size());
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
      args.step = static_cast<const StepValues*>(block_address(schedule_.step_block)) +
                  node_steps_[slot.node];
    }
    const bool in_tiles = is_tiled(std::ssize(launches_));
    launches_.push_back(launch);
    if (std::ssize(launches_) == tiled_.slots.end) {
      launch.enqueue = TileLoop({launches_.begin() + tiled_.slots.begin, launches_.end()},
                                static_cast<int>(tiled_.rows));
      launch.args.step = launches_[tiled_.slots.begin].args.step;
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
  for (std::size_t index = 0; index < row_factors_.size(); ++index) {
    StepValues& copy = step_copies_[index] = step;
    copy.samples *= static_cast<std::int32_t>(row_factors_[index]);
    copy.first_row *= row_factors_[index];
  }
  backend_.upload(block_address(schedule_.step_block), step_copies_.data(),
                  std::ssize(step_copies_) * sizeof step);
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
  return type.sample_bytes() * rows;
}

}  // namespace flatout::inline runtime

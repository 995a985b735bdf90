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
  find_tiles();
  if (tiled_.lanes) plan_lanes();
  plan_ = plan_memory(schedule_.blocks);
}

void Program::find_tiles() {
  for (int index = 0; index < std::ssize(schedule_.slots); ++index) {
    const Node& node = graph_.nodes[schedule_.slots[index].node];
    if (const auto* take = node.as<TakeRows>()) {
      tiled_ = {{index, index}, take->rows};
      if (take->in_lanes) tiled_.lanes = backend_.lanes();
    }
    if (const auto* put = node.as<PutRows>()) {
      tiled_.slots.end = index + 1;
      tiled_.tiles = divide_up(put->rows, tiled_.rows);
    }
  }
}

bool Program::is_tiles_own(int block) const {
  return is_tiled(schedule_.blocks[block].first) && is_tiled(schedule_.blocks[block].last);
}

void Program::plan_lanes() {
  std::vector<Block> own(schedule_.blocks.size());
  for (int block = 0; block < std::ssize(own); ++block) {
    if (is_tiles_own(block)) own[block] = schedule_.blocks[block];
  }
  for (std::int64_t slot = tiled_.slots.begin; slot < tiled_.slots.end; ++slot) {
    const int node = schedule_.slots[slot].node;
    const Kernel& kernel = tiled_.lane_kernels.emplace_back(
        tiled_.lanes->one_thread->prepare(graph_.signature(graph_.nodes[node])));
    own[schedule_.scratch_blocks[node]].bytes = kernel.scratch_bytes;
  }
  tiled_.lane_plan = plan_memory(own);
  tiled_.lane_plan.bytes = round_up(tiled_.lane_plan.bytes, kAlignment);
  tiled_.lanes_block = static_cast<int>(schedule_.blocks.size());
  schedule_.blocks.push_back({tiled_.lane_plan.bytes * tiled_.lanes->pool->size(),
                              static_cast<int>(tiled_.slots.begin),
                              static_cast<int>(tiled_.slots.end) - 1});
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

Launch Program::launch_of(std::int64_t index, const State& state, const std::string& variant,
                          int lane) const {
  const auto address = [&](ValueId id) -> void* {
    if (id == kNoValue) return nullptr;
    const Value& value = graph_.values[id];
    if (value.storage != Storage::state) return block_address(schedule_.value_blocks[id], lane);
    const std::string preferred = value.name + variant;
    return state.address(state.has(preferred) ? preferred : value.name, value.type);
  };
  const Slot& slot = schedule_.slots[index];
  const Node& node = graph_.nodes[slot.node];
  const Kernel& kernel =
      lane == kNoLane ? kernels_[slot.node] : tiled_.lane_kernels[index - tiled_.slots.begin];
  Launch launch{slot.packs ? kernel.packing->enqueue : kernel.enqueue};
  launch.replayable = kernel.replayable;
  launch.label = fmt::format("{} {}", node.op->name(), node.name);
  KernelArgs& args = launch.args;
  for (const ValueId input : inputs_read(node, kernel, slot)) args.inputs.push_back(address(input));
  args.packed = block_address(schedule_.packed_blocks[slot.node], lane);
  if (slot.packs) return launch;
  for (const ValueId output : node.outputs) args.outputs.push_back(address(output));
  args.scratch = block_address(schedule_.scratch_blocks[slot.node], lane);
  args.step =
      static_cast<const StepValues*>(block_address(schedule_.step_block)) + node_steps_[slot.node];
  return launch;
}

Launch Program::tile_loop(const State& state, const std::string& variant) const {
  const auto launches_in = [&](int lane) {
    TileLoop::Launches launches;
    for (std::int64_t slot = tiled_.slots.begin; slot < tiled_.slots.end; ++slot)
      launches.push_back(launch_of(slot, state, variant, lane));
    return launches;
  };
  ThreadPool* pool = tiled_.lanes ? tiled_.lanes->pool : nullptr;
  std::vector<TileLoop::Launches> lanes;
  for (int lane = 0; pool != nullptr && lane < pool->size(); ++lane)
    lanes.push_back(launches_in(lane));
  Launch loop = launch_of(tiled_.slots.begin, state, variant);
  loop.enqueue =
      TileLoop(static_cast<int>(tiled_.rows), launches_in(kNoLane), std::move(lanes), pool);
  return loop;
}

void Program::bind(const State& state, DeviceBuffer arena, const std::string& variant) {
  arena_ = std::move(arena);
  launches_.clear();
  std::array<std::vector<Launch>, kPhaseCount> by_phase;
  for (int index = 0; index < std::ssize(schedule_.slots); ++index) {
    const Launch& launch = launches_.emplace_back(launch_of(index, state, variant));
    std::vector<Launch>& phase = by_phase[static_cast<int>(schedule_.slots[index].phase)];
    if (!is_tiled(index)) {
      phase.push_back(launch);
    } else if (index == tiled_.slots.begin) {
      phase.push_back(tile_loop(state, variant));
    }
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
                    repeats * static_cast<double>(bytes), kernels_[slot.node].product_share});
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

void* Program::block_address(int block, int lane) const {
  if (block == Schedule::kNoBlock) return nullptr;
  if (lane == kNoLane || !is_tiles_own(block)) return arena_.get() + plan_.offsets[block];
  return arena_.get() + plan_.offsets[tiled_.lanes_block] + lane * tiled_.lane_plan.bytes +
         tiled_.lane_plan.offsets[block];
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

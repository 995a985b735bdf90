#include "runtime/program.h"

#include "base/error.h"
#include "base/stopwatch.h"

namespace flatout {

SupportQuery support_of(const Backend& backend) {
  return [&backend](const Signature& node) { return !backend.objection(node).has_value(); };
}

Program::Program(Graph graph, Backend& backend) : graph_(std::move(graph)), backend_(backend) {
  verify(graph_);
  for (const Node& node : graph_.nodes) {
    const Signature signature = graph_.signature(node);
    if (const auto objection = backend_.objection(signature)) {
      reject("{} cannot run {} \"{}\": {}", backend_.description(), node.op->name(), node.name,
             *objection);
    }
    kernels_.push_back(backend_.prepare(signature));
  }
  schedule_ = make_schedule(graph_, kernels_);
  plan_ = plan_memory(schedule_.blocks);
}

void Program::bind(const State& state, Buffer arena, const std::string& variant) {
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
    KernelArgs& args = launch.args;
    for (const ValueId input : inputs_read(node, kernel, slot))
      args.inputs.push_back(address(input));
    args.packed = block_address(schedule_.packed_blocks[slot.node]);
    if (!slot.packs) {
      for (const ValueId output : node.outputs) args.outputs.push_back(address(output));
      args.scratch = block_address(schedule_.scratch_blocks[slot.node]);
      args.step = static_cast<const StepValues*>(block_address(schedule_.step_block));
    }
    launches_.push_back(launch);
    by_phase[static_cast<int>(slot.phase)].push_back(std::move(launch));
  }
  for (int phase = 0; phase < kPhaseCount; ++phase) {
    executables_[phase] = backend_.link(std::move(by_phase[phase]));
  }
}

void Program::set_step(const StepValues& step) {
  backend_.upload(block_address(schedule_.step_block), &step, sizeof step);
}

void Program::write(ValueId input, const void* host, std::int64_t rows) {
  backend_.upload(block_address(schedule_.value_blocks[input]), host, bytes_of_rows(input, rows));
}

void Program::run(Phase phase) { executables_[static_cast<int>(phase)]->enqueue(); }

void Program::read(ValueId output, void* host, std::int64_t rows) {
  backend_.download(host, block_address(schedule_.value_blocks[output]),
                    bytes_of_rows(output, rows));
}

void Program::run_timed(Phase phase, std::vector<LaunchTime>& times) {
  for (std::size_t index = 0; index < launches_.size(); ++index) {
    const Slot& slot = schedule_.slots[index];
    if (slot.phase != phase) continue;
    const Stopwatch watch;
    launches_[index].enqueue(launches_[index].args);
    backend_.synchronize();
    const double seconds = watch.seconds();
    const Node& node = graph_.nodes[slot.node];
    times.push_back({slot.packs ? "pack" : std::string(node.op->name()), node.name, seconds,
                     slot.packs ? 0 : node.op->flops(graph_.signature(node).inputs)});
  }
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

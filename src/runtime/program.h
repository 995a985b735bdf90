#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/arithmetic.h"
#include "graph/graph.h"
#include "passes/rewriter.h"
#include "runtime/collectives.h"
#include "runtime/schedule.h"
#include "runtime/state.h"

namespace flatout::inline runtime {

SupportQuery support_of(const Backend& backend);

struct LaunchTime {
  std::string op;
  std::string node;
  double seconds = 0;
  double flops = 0;
  // Of its inputs and outputs. What it changes, or has to read twice, counts twice.
  double bytes = 0;
  double product_share = 1;  // see Kernel
};

// A graph compiled for one back end. Its memory need is known before anything is allocated.
class Program {
 public:
  Program(Graph graph, Backend& backend, const Ranks& ranks = {});

  const Graph& graph() const { return graph_; }
  std::int64_t arena_bytes() const { return plan_.bytes; }
  // The work of each launch of a phase, without its time.
  std::vector<LaunchTime> launches(Phase phase) const;

  // Programs that take turns may share an arena, if each runs its prepare phase on its turn.
  // `state` must outlive the program. Where it has a tensor NAME + `variant`, that stands for NAME.
  void bind(const State& state, DeviceBuffer arena, const std::string& variant = "");

  // These allocate nothing. `rows` counts along a value's first dimension.
  void set_step(const StepValues& step);
  void write(ValueId input, const void* host, std::int64_t rows);
  void* address(ValueId input) const { return block_address(schedule_.value_blocks[input]); }
  void run(Phase phase);
  void read(ValueId output, void* host, std::int64_t rows);

  // Runs a phase one launch at a time, with the step values of its last run. Of tiles, the first
  // stands for all.
  std::vector<LaunchTime> run_timed(Phase phase);

 private:
  struct Tiled {
    Range slots;
    std::int64_t rows = 0;
    std::int64_t tiles = 1;
    // Set if threads take tiles of their own. Each then has its own copy of the tiles' blocks.
    std::optional<ThreadLanes> lanes;
    std::vector<Kernel> lane_kernels;  // one for each of the slots
    MemoryPlan lane_plan;
    int lanes_block = Schedule::kNoBlock;
  };
  static constexpr int kNoLane = -1;

  bool is_tiled(std::int64_t slot) const {
    return slot >= tiled_.slots.begin && slot < tiled_.slots.end;
  }
  double repeats_of(std::int64_t slot) const {
    return is_tiled(slot) ? static_cast<double>(tiled_.tiles) : 1;
  }
  bool is_whole_batch() const { return samples_ > 0 && step_.samples >= samples_; }
  void assign_step_values();
  void find_tiles();
  void plan_lanes();
  bool is_tiles_own(int block) const;
  // `lane` matters only for the tiled slots.
  Launch launch_of(std::int64_t slot, const State& state, const std::string& variant,
                   int lane = kNoLane) const;
  Launch tile_loop(const State& state, const std::string& variant) const;
  void* block_address(int block, int lane = kNoLane) const;
  std::int64_t bytes_of_rows(ValueId value, std::int64_t rows) const;

  Graph graph_;
  Backend& backend_;
  std::vector<Kernel> kernels_;
  Schedule schedule_;
  MemoryPlan plan_;
  std::int64_t samples_ = 0;  // in a whole batch
  // A kernel counts the filled rows of its own input, which may have several for each sample. So
  // there is a copy of the step values for each such factor, and each node is given one of them.
  std::vector<std::int64_t> row_factors_{1};
  std::vector<StepValues> step_copies_;
  std::vector<std::ptrdiff_t> node_steps_;
  Tiled tiled_;
  DeviceBuffer arena_;
  std::vector<Launch> launches_;  // one for each slot
  std::array<std::unique_ptr<Executable>, kPhaseCount> executables_;
  StepValues step_;
  // The update phase's values count the whole batch, which may be more than the other phases hold.
  std::array<std::optional<StepValues>, kPhaseCount> last_steps_;
};

}  // namespace flatout::inline runtime

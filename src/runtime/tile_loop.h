#pragma once

#include <vector>

#include "backend/backend.h"
#include "base/arithmetic.h"

namespace flatout::inline runtime {

// Host launches that run once for each tile of `rows` samples.
class TileLoop {
 public:
  using Launches = std::vector<Launch>;

  // All threads work together on `shared`. `lanes` is empty, or has the same work for each of the
  // pool's threads alone, in memory of its own.
  TileLoop(int rows, Launches shared, std::vector<Launches> lanes, ThreadPool* pool)
      : rows_(rows), shared_(std::move(shared)), lanes_(std::move(lanes)), pool_(pool) {}

  void operator()(const KernelArgs& args) {
    const int samples = args.step->samples;
    const std::int64_t tiles = divide_up(samples, rows_);
    const std::int64_t in_lanes = tiles_in_lanes(tiles);
    if (in_lanes > 0) {
      pool_->parallel_for(
          in_lanes, [&](std::int64_t tile, int worker) { run(lanes_[worker], tile, samples); });
    }
    for (std::int64_t tile = in_lanes; tile < tiles; ++tile) run(shared_, tile, samples);
  }

 private:
  // A last round that would leave half of the threads idle is better shared.
  std::int64_t tiles_in_lanes(std::int64_t tiles) const {
    if (lanes_.empty()) return 0;
    const std::int64_t last_round = tiles % std::ssize(lanes_);
    return 2 * last_round > std::ssize(lanes_) ? tiles : tiles - last_round;
  }

  void run(Launches& launches, std::int64_t tile, int samples) const {
    const auto first = static_cast<int>(tile * rows_);
    const StepValues step{.samples = std::min(rows_, samples - first), .first_row = first};
    for (Launch& launch : launches) {
      launch.args.step = &step;
      launch.enqueue(launch.args);
    }
  }

  int rows_;
  Launches shared_;
  std::vector<Launches> lanes_;
  ThreadPool* pool_;
};

}  // namespace flatout::inline runtime

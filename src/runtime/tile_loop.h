#pragma once

#include <vector>

#include "backend/backend.h"

namespace flatout::inline runtime {

// Host launches that run once for each tile of `rows` samples.
class TileLoop {
 public:
  TileLoop(std::vector<Launch> launches, int rows) : launches_(std::move(launches)), rows_(rows) {}

  void operator()(const KernelArgs& args) {
    for (int first = 0; first < args.step->samples; first += rows_) {
      const StepValues tile{.samples = std::min(rows_, args.step->samples - first),
                            .first_row = first};
      for (Launch& launch : launches_) {
        launch.args.step = &tile;
        launch.enqueue(launch.args);
      }
    }
  }

 private:
  std::vector<Launch> launches_;
  int rows_;
};

}  // namespace flatout::inline runtime

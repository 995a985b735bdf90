#pragma once

#include "backend/cuda/gpu.h"

namespace flatout::cuda {

// Runs the launches as they are the first time, which lets kernels tune and set up. After that,
// each unbroken run of replayable launches is one CUDA graph.
std::unique_ptr<Executable> make_replay(Gpu& gpu, std::vector<Launch> launches);

}  // namespace flatout::cuda

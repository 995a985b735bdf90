#pragma once

#include "backend/cuda/gpu.h"

namespace flatout::cuda {

// Transfers run on a stream of their own, outside the CUDA graphs. While it lives, every wait for
// the GPU is under the group's deadline. Throws Unavailable on all ranks if any lacks NCCL.
std::unique_ptr<Communicator> connect_by_nccl(Gpu& gpu, Group& group);

}  // namespace flatout::cuda

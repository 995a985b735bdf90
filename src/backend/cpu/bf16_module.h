#pragma once

#include "backend/backend.h"
#include "base/thread_pool.h"

namespace flatout::cpu {

// What the oneDNN module exports: a kernel for a bf16 convolution in any direction, without groups
// and with nothing fused but a bias.
using MakeBf16Convolution = Kernel (*)(const Signature& node, ThreadPool& pool);
// Null if the processor has no bf16 instructions.
using Bf16Entry = MakeBf16Convolution();

}  // namespace flatout::cpu

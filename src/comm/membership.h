#pragma once

#include "comm/shared_memory.h"
#include "flatout/launch.h"

// Which job this process belongs to. This also defines group.h's functions on the whole job.

namespace flatout::inline comm {

// For a process that was forked after `memory` was made, and has not joined a job.
void become_rank(const SharedMemory& memory, int rank);

}  // namespace flatout::inline comm

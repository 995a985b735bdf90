#pragma once

#include "base/ranks/shared_memory.h"

// Which job this process belongs to. This also defines group.h's functions on the whole job.

namespace flatout {

// For a process that was forked after `memory` was made, and has not joined a job.
void become_rank(const SharedMemory& memory, int rank);

// Known before and after the job is joined.
int own_rank();

}  // namespace flatout

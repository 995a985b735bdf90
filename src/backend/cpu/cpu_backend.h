#pragma once

#include <memory>

#include "backend/backend.h"
#include "base/thread_pool.h"

namespace flatout::inline backend {

// The tuned kernels, on the pool's threads. For a given number of threads and instruction set,
// results are the same bit for bit.
std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, bool winograd = true);

}  // namespace flatout::inline backend

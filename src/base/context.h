#pragma once

#include "base/thread_pool.h"
#include "flatout/observer.h"

namespace flatout::inline base {

// What one call into the library shares among its parts. Both outlive whatever is given them.
struct Context {
  ThreadPool& pool;
  Observer& observer;
};

}  // namespace flatout::inline base

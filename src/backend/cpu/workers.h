#pragma once

#include <algorithm>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace flatout::cpu {

// Idle units' momentum decays into denormal numbers, on which x86 can be a hundred times slower.
class DenormalsAsZero {
#if defined(__x86_64__)
 public:
  DenormalsAsZero() { _mm_setcsr(saved_ | kFlushAndTreatAsZero); }
  ~DenormalsAsZero() { _mm_setcsr(saved_); }
  DenormalsAsZero(const DenormalsAsZero&) = delete;
  DenormalsAsZero& operator=(const DenormalsAsZero&) = delete;

 private:
  static constexpr unsigned kFlushAndTreatAsZero = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

// Cuts rows of a batch where its samples end, and calls visit(sample, its part of the rows).
template <class Visit>
void for_each_sample(Range rows, std::int64_t sample_rows, const Visit& visit) {
  for (std::int64_t sample = rows.begin / sample_rows; sample * sample_rows < rows.end; ++sample) {
    visit(sample, Range{std::max(rows.begin, sample * sample_rows),
                        std::min(rows.end, (sample + 1) * sample_rows)});
  }
}

// The thread pool as kernels see it.
class Workers {
 public:
  explicit Workers(ThreadPool& pool) : pool_(&pool) {}

  int count() const { return pool_->size(); }

  // Enough tasks that a worker which is late, or busy loading, holds nobody up for long.
  std::int64_t wanted_tasks() const { return count() == 1 ? 1 : 4 * count(); }

  // Into how many parts, up to `most`, each of so many `tasks` is best cut, if a part adds
  // `part_cost` times the work of an uncut task.
  std::int64_t best_parts(std::int64_t tasks, std::int64_t most, double part_cost) const {
    constexpr double kLateShare =
        0.25;  // of a task, by which the last worker is expected to be late
    const auto time_with = [&](std::int64_t parts) {
      return (static_cast<double>(divide_up(tasks * parts, count())) + kLateShare) *
             (1 / static_cast<double>(parts) + part_cost);
    };
    std::int64_t best = 1;
    for (std::int64_t parts = 2; parts <= std::min(most, divide_up(wanted_tasks(), tasks));
         ++parts) {
      if (time_with(parts) < time_with(best)) best = parts;
    }
    return best;
  }

  // Calls body(task, worker).
  template <class Body>
  void run(std::int64_t tasks, const Body& body) const {
    pool_->parallel_for(tasks, [&](std::int64_t task, int worker) {
      [[maybe_unused]] const DenormalsAsZero scope;
      body(task, worker);
    });
  }

  // How many items of `item_elements` floats make a memory-bound task worth handing out.
  static std::int64_t items_per_task(std::int64_t item_elements) {
    return divide_up(16384, item_elements);
  }

  // Calls body(Range) over `items`, in such tasks.
  template <class Body>
  void run_ranges(std::int64_t items, std::int64_t item_elements, const Body& body) const {
    const std::int64_t step = items_per_task(item_elements);
    run(divide_up(items, step), [&](std::int64_t task, int /*worker*/) {
      body(Range{task * step, std::min(items, (task + 1) * step)});
    });
  }

 private:
  ThreadPool* pool_;
};

}  // namespace flatout::cpu

#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace flatout {
namespace {

TEST(ThreadPool, RunsEveryTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int tasks = 0; tasks < 200; ++tasks) {
      std::vector<int> runs(tasks);
      pool.parallel_for(tasks, [&](std::int64_t task, int) { ++runs[task]; });
      ASSERT_EQ(runs, std::vector<int>(tasks, 1));
    }
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(3);
  const auto throw_at_seven = [](std::int64_t task, int) {
    if (task == 7) throw InputError("seven");
  };
  EXPECT_EQ(testing::error_of([&] { pool.parallel_for(9, throw_at_seven); }), "seven");
  EXPECT_NO_THROW(pool.parallel_for(7, throw_at_seven));
}

struct Countdown : BackgroundWork {
  bool run_one(int /*worker*/) noexcept override { return left > 0 && --left >= 0; }
  std::atomic<int> left{0};
};

TEST(ThreadPool, WakesForBackgroundWorkAndDetachesWhileBusy) {
  ThreadPool pool(3);
  Countdown work;
  pool.attach(work);
  work.left = 1000;
  pool.wake_background();
  while (work.left > 0) std::this_thread::yield();

  work.left = 2'000'000'000;
  pool.wake_background();
  pool.detach(work);
  const int left = work.left;
  pool.parallel_for(100, [](std::int64_t, int) {});
  EXPECT_GT(left, 0);
  EXPECT_EQ(work.left, left);
}

}  // namespace
}  // namespace flatout

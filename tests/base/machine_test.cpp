#include "base/machine.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace flatout {
namespace {

TEST(MachineLimits, FollowCgroupV2Ancestors) {
  const testing::TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/jobs/memory.max", "max\n");
  root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "1000000\n");
  EXPECT_EQ(machine_limits(root.path()).threads, 1);
  EXPECT_EQ(machine_limits(root.path()).memory_bytes, 1000000);
}

TEST(MachineLimits, FollowTheLowerOfMemoryHighAndMax) {
  const testing::TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("sys/fs/cgroup/jobs/memory.high", "3000000\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.high", "max\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "4000000\n");
  EXPECT_EQ(machine_limits(root.path()).memory_bytes, 3000000);
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "2000000\n");
  EXPECT_EQ(machine_limits(root.path()).memory_bytes, 2000000);
}

TEST(MachineLimits, FollowCgroupV1) {
  const testing::TemporaryFolder root;
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/box\n3:memory:/box\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/box/memory.limit_in_bytes", "2000000\n");
  EXPECT_EQ(machine_limits(root.path()).threads, 1);
  EXPECT_EQ(machine_limits(root.path()).memory_bytes, 2000000);
}

}  // namespace
}  // namespace flatout

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace flatout {

// What this process may use, after CPU affinity and cgroup v1 or v2 limits.
struct MachineLimits {
  int threads = 1;
  std::int64_t memory_bytes = 0;
};

// `root` stands for "/", under which proc/ and sys/ are read.
MachineLimits machine_limits(const std::filesystem::path& root = "/");

// `requested`, or all that the limits allow when it is 0. Rejects nonsense.
int resolve_threads(int requested);

std::string processor_name();

// The most memory this process has had resident.
std::int64_t peak_resident_bytes();

}  // namespace flatout

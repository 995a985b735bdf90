#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace flatout::inline base {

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

std::int64_t resident_bytes();
// The part of that which is files' pages.
std::int64_t mapped_bytes();
// The most memory this process has had resident, since its start or the last reset.
std::int64_t peak_resident_bytes();
void reset_peak_resident_bytes();
// The allocator otherwise keeps much of what is freed.
void return_freed_memory();

// Equal for processes on one host that may use the same cores.
std::uint64_t core_set_key();

// Whether or not it has a driver.
bool has_nvidia_card();

}  // namespace flatout::inline base

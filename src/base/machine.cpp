#include "base/machine.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/random.h"

namespace flatout::inline base {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxThreads = 1024;

// The numbers a file starts with; none for "max" or a missing file.
std::vector<std::int64_t> numbers_in(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; file >> number;) numbers.push_back(number);
  return numbers;
}

void apply_cgroup(const fs::path& group, MachineLimits& limits) {
  std::vector<std::int64_t> quota = numbers_in(group / "cpu.max");
  for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    for (const std::int64_t number : numbers_in(group / name)) quota.push_back(number);
  }
  if (quota.size() == 2 && quota[0] > 0 && quota[1] > 0) {
    limits.threads =
        static_cast<int>(std::min<std::int64_t>(limits.threads, divide_up(quota[0], quota[1])));
  }
  // Past memory.high the kernel does not kill a process, but slows it to a crawl.
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    for (const std::int64_t bytes : numbers_in(group / name)) {
      if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
  }
}

// The text after the colon on the first line that starts with `key`.
std::string field_of(const char* path, const std::string& key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t start = line.find_first_not_of(" \t", line.find(':') + 1);
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

std::int64_t status_bytes(const char* key) {
  const std::string kilobytes = field_of("/proc/self/status", key);
  return kilobytes.empty() ? 0 : std::stoll(kilobytes) * 1024;
}

}  // namespace

MachineLimits machine_limits(const fs::path& root) {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  MachineLimits limits{std::max(cores, 1), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};

  // Lines read "id:controllers:path". Every ancestor's limit binds too.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    apply_cgroup(group, limits);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      apply_cgroup(group /= part, limits);
    }
  }
  return limits;
}

int resolve_threads(int requested) {
  if (requested < 0 || requested > kMaxThreads) {
    reject("--threads is {}; give 1 to {}, or 0 for all cores", requested, kMaxThreads);
  }
  return requested > 0 ? requested : machine_limits().threads;
}

std::string processor_name() {
  const std::string name = field_of("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU" : name;
}

std::int64_t resident_bytes() { return status_bytes("VmRSS"); }

std::int64_t mapped_bytes() { return status_bytes("RssFile"); }

// Unlike getrusage, this does not inherit the peak of the process that started us.
std::int64_t peak_resident_bytes() { return status_bytes("VmHWM"); }

void return_freed_memory() { malloc_trim(0); }

void reset_peak_resident_bytes() {
  return_freed_memory();
  std::ofstream("/proc/self/clear_refs") << 5;
}

std::uint64_t core_set_key() {
  return Random(field_of("/proc/sys/kernel/random/boot_id", "") +
                    field_of("/proc/self/status", "Cpus_allowed:"),
                {})
      .bits();
}

bool has_nvidia_card() {
  std::error_code ignored;
  // Without a driver, a card shows only on the bus.
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", ignored)) {
    std::string vendor;
    std::ifstream(device.path() / "vendor") >> vendor;
    if (vendor == "0x10de") return true;
  }
  // The second is where WSL puts the driver.
  return std::filesystem::exists("/dev/nvidiactl", ignored) ||
         std::filesystem::exists("/usr/lib/wsl/lib/libcuda.so.1", ignored);
}

}  // namespace flatout::inline base

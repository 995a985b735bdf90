#include "comm/outside_launcher.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <regex>
#include <string>
#include <vector>

namespace flatout::inline comm {
namespace {

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

int number_in(const char* name, int otherwise) {
  return is_set(name) ? std::atoi(std::getenv(name)) : otherwise;
}

// The entries of a process's `environ` or `cmdline`.
std::vector<std::string> list_of(pid_t process, const char* name) {
  std::ifstream file(fmt::format("/proc/{}/{}", process, name));
  std::vector<std::string> entries;
  for (std::string entry; std::getline(file, entry, '\0');) entries.push_back(entry);
  return entries;
}

bool has_entry(pid_t process, const char* list, const char* pattern) {
  const std::regex wanted(pattern, std::regex::icase);
  return std::ranges::any_of(list_of(process, list), [&](const std::string& entry) {
    constexpr std::size_t kLongest = 256;  // std::regex recurses on each character
    return std::regex_search(entry.substr(0, kLongest), wanted);
  });
}

pid_t parent_of(pid_t process) {
  std::ifstream file(fmt::format("/proc/{}/status", process));
  pid_t parent = 0;
  for (std::string word; file >> word && !(word == "PPid:" && file >> parent);) {
  }
  return parent;
}

// mpirun or its daemon. Scripts between it and this process are bound too.
pid_t open_mpi_launcher() {
  pid_t process = getppid();
  while (process > 1 && has_entry(process, "environ", "^OMPI_COMM_WORLD_RANK="))
    process = parent_of(process);
  return process;
}

// Version 4 passes its flags on as variables, and version 5 does not.
bool binding_was_asked_for(pid_t launcher) {
  return has_entry(getpid(), "environ",
                   "^(OMPI|PRTE)_MCA_\\w*(binding_policy|rankfile|cpu_set|cpu_list|cpus_per_|"
                   "mapping_policy=.*(:pe[-=]|rankfile))") ||
         has_entry(launcher, "cmdline", "^--?(bind-to|rankfile|cpu-set|cpu-list)|:pe(-list)?=");
}

}  // namespace

OutsideLauncher outside_launcher() {
  // Not SLURM_NTASKS, which a batch script's own shell has too.
  constexpr std::pair<const char*, const char*> kSizesAndRanks[]{
      {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
      {"PMI_SIZE", "PMI_RANK"},
      {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
      {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};
  for (const auto& [size, rank] : kSizesAndRanks) {
    if (!is_set(size)) continue;
    const int tasks = number_in(size, 1);
    return {tasks > 1 ? number_in(rank, 0) : 0, tasks, size,
            is_set("PMIX_RANK") || is_set("PMI_RANK") || is_set("OMPI_COMM_WORLD_RANK")};
  }
  return {};
}

void undo_default_binding() {
  constexpr int kMostBoundByCore = 2;
  const int sharers = number_in("OMPI_COMM_WORLD_LOCAL_SIZE", 0);
  if (sharers == 0) return;
  const pid_t launcher = open_mpi_launcher();
  cpu_set_t own;
  cpu_set_t all;
  if (launcher == 0 || sched_getaffinity(0, sizeof own, &own) != 0 ||
      sched_getaffinity(launcher, sizeof all, &all) != 0 || binding_was_asked_for(launcher)) {
    return;
  }
  // Sockets that leave no core idle are worth keeping, for their memory is near.
  if (outside_launcher().size > kMostBoundByCore && sharers * CPU_COUNT(&own) >= CPU_COUNT(&all))
    return;
  sched_setaffinity(0, sizeof all, &all);  // the kernel keeps it within the cpuset
}

}  // namespace flatout::inline comm

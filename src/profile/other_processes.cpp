#include "profile/other_processes.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <sstream>

#include "base/machine.h"

namespace flatout::inline profile {

OtherProcesses::CoreSeconds OtherProcesses::read() {
  CoreSeconds seconds{.own = static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return seconds;
  // Processes of low priority give way, unless this is one of them.
  const bool is_nice = getpriority(PRIO_PROCESS, 0) > 0;
  std::ifstream file("/proc/stat");
  for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
    std::size_t core = 0;
    double user = 0;
    double nice = 0;
    double system = 0;
    std::istringstream(line.substr(3)) >> core >> user >> nice >> system;
    if (line.starts_with("cpu ") || CPU_ISSET(core, &allowed) == 0) continue;
    ++seconds.cores;
    seconds.all +=
        (user + system + (is_nice ? nice : 0)) / static_cast<double>(sysconf(_SC_CLK_TCK));
  }
  return seconds;
}

double OtherProcesses::share_of(int threads, Group& group) const {
  struct Rank {
    std::uint64_t cores_key;
    double seconds;
    double threads;
  };
  const CoreSeconds now = read();
  const Rank self{core_set_key(), now.own - start_.own, static_cast<double>(threads)};
  double others = now.all - start_.all;
  double needed = 0;
  for (const Rank& rank : group.gather(self)) {
    if (rank.cores_key != self.cores_key) continue;
    others -= rank.seconds;
    needed += rank.threads;
  }
  needed = std::clamp<double>(needed, 1, std::max(now.cores, 1));
  const double spare = std::max(0.0, now.cores - needed);
  return std::ranges::max(
      group.gather(std::clamp((others / watch_.seconds() - spare) / needed, 0.0, 1.0)));
}

}  // namespace flatout::inline profile

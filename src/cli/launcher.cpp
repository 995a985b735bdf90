#include "cli/launcher.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <thread>

#include "base/error.h"
#include "base/ranks/membership.h"
#include "cli/signals.h"
#include "train/device_name.h"
#include "train/run_folder.h"
#include "train/settings.h"
#include "train/team.h"

namespace flatout::cli {
namespace {

// The processes that have not been waited for. They end with this list, stopped ones too.
struct Children {
  std::map<pid_t, int> ranks;

  Children() = default;
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() {
    send(SIGKILL);
    for (const auto& [process, rank] : ranks) waitpid(process, nullptr, 0);
  }

  void send(int number) const {
    for (const auto& [process, rank] : ranks) kill(process, number);
  }
};

int supervise(Children& children, const SharedMemory& memory) {
  int outcome = 0;
  for (bool passed_on = false; !children.ranks.empty();) {
    if (!passed_on && stop_signal_arrived()) {
      children.send(SIGUSR1);
      passed_on = true;
    }
    int status = 0;
    const auto ended = children.ranks.extract(waitpid(-1, &status, WNOHANG));
    if (ended.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (ended.empty() || status == 0) continue;
    outcome = WIFEXITED(status) && WEXITSTATUS(status) == 2 ? 2 : 1;
    if (memory.has_left(ended.mapped())) continue;
    if (WIFEXITED(status) || stop_signal_arrived()) break;
    fail("rank {} was ended by signal {} ({}){}", ended.mapped(), WTERMSIG(status),
         strsignal(WTERMSIG(status)),
         WTERMSIG(status) == SIGKILL ? "; if memory ran out, lower --memory-limit" : "");
  }
  return outcome;
}

}  // namespace

int ranks_for(const ComputeOptions& compute, const RankOptions& ranks) {
  check_options(ranks);
  const auto cards = static_cast<int>(DeviceName(compute.device).cards.size());
  return ranks.ranks > 0 ? ranks.ranks : cards;
}

int ranks_for_training(const TrainOptions& options) {
  check_options(options);
  if (!started_as_a_rank()) check_run_destination(options);
  return ranks_for(options.compute, options.distribution);
}

std::optional<int> fork_ranks(int ranks) {
  // NCCL would listen on the host's outer interface, or at the address in NCCL_COMM_ID.
  setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
  unsetenv("NCCL_COMM_ID");
  unsetenv("NCCL_RAS_ADDR");
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, there are no statuses
  stop_signal_arrived();          // so that no rank dies of one that comes early
  const SharedMemory memory(ranks);
  const pid_t launcher = getpid();
  Children children;
  for (int rank = 0; rank < ranks; ++rank) {
    const pid_t child = fork();
    if (child < 0) fail("cannot start rank {}: {}; lower --ranks", rank, std::strerror(errno));
    if (child > 0) {
      children.ranks[child] = rank;
      continue;
    }
    children.ranks.clear();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(1);
    become_rank(memory, rank);
    return std::nullopt;
  }
  return supervise(children, memory);
}

std::string as_said_by_this_rank(const std::string& message) {
  if (!started_as_a_rank()) return message;
  if (own_rank() > 0) {
    std::signal(SIGTERM, SIG_DFL);
    std::this_thread::sleep_for(std::chrono::seconds(3));
  }
  return fmt::format("rank {}: {}", own_rank(), message);
}

}  // namespace flatout::cli

#include "flatout/launch.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <thread>

#include "base/error.h"
#include "comm/membership.h"

namespace flatout {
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

int supervise(Children& children, const SharedMemory& memory,
              const std::function<bool()>& stop_requested) {
  int outcome = 0;
  for (bool passed_on = false; !children.ranks.empty();) {
    if (!passed_on && stop_requested()) {
      children.send(SIGUSR1);
      passed_on = true;
    }
    int status = 0;
    const auto ended = children.ranks.extract(waitpid(-1, &status, WNOHANG));
    if (ended.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (ended.empty() || status == 0) continue;
    outcome = WIFEXITED(status) && WEXITSTATUS(status) == 2 ? 2 : 1;
    if (memory.has_left(ended.mapped())) continue;
    if (WIFEXITED(status) || stop_requested()) break;
    fail("rank {} was ended by signal {} ({}){}", ended.mapped(), WTERMSIG(status),
         strsignal(WTERMSIG(status)),
         WTERMSIG(status) == SIGKILL ? "; if memory ran out, lower --memory-limit" : "");
  }
  return outcome;
}

}  // namespace

std::optional<int> fork_ranks(int ranks, const std::function<bool()>& stop_requested) {
  // NCCL would listen on the host's outer interface, or at the address in NCCL_COMM_ID.
  setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
  unsetenv("NCCL_COMM_ID");
  unsetenv("NCCL_RAS_ADDR");
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, there are no statuses
  stop_requested();  // which may set up signal handlers, and the ranks need those from the start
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
  return supervise(children, memory, stop_requested);
}

}  // namespace flatout

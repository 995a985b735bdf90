#include "comm/membership.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "base/modules.h"
#include "comm/job.h"
#include "comm/outside_launcher.h"

namespace flatout::inline comm {
namespace {

struct Forked {
  SharedMemory memory;
  int rank;
};

std::optional<Forked> forked;
// Never destroyed: a rank that fails must exit without waiting for anyone.
Job* joined = nullptr;

[[noreturn]] void refuse(const OutsideLauncher& launcher, const std::string& cause) {
  reject(
      "this is one of {0} tasks, by {1}, but {2}. Start them with the mpirun of that MPI or with "
      "`srun --mpi=pmix`, or start one task with --ranks {0}. If each is meant to work alone, put "
      "`env {1}=1` before the command",
      launcher.size, launcher.size_variable, cause);
}

std::unique_ptr<Transport> connect_by_mpi(const OutsideLauncher& launcher) {
  if (!launcher.serves_mpi) refuse(launcher, "their launcher offers flatout's MPI no connection");
  std::unique_ptr<Transport> transport(load_module<Transport*()>("mpi")());
  if (const int size = transport->place().size; size != launcher.size) {
    transport->leave();
    refuse(launcher, fmt::format("flatout's MPI connects only {}", size));
  }
  return transport;
}

}  // namespace

void become_rank(const SharedMemory& memory, int rank) { forked = {memory, rank}; }

Group& whole_job() {
  if (joined != nullptr) return *joined;
  if (!forked) undo_default_binding();
  if (!started_as_a_rank()) return alone();
  joined = new Job(forked ? forked->memory.transport_of(forked->rank)
                          : connect_by_mpi(outside_launcher()));
  return *joined;
}

}  // namespace flatout::inline comm

namespace flatout {

int own_rank() { return forked ? forked->rank : outside_launcher().rank; }

bool started_as_a_rank() { return forked || outside_launcher().size > 1; }

void leave_job() {
  if (joined != nullptr) std::exchange(joined, nullptr)->leave();
}

}  // namespace flatout

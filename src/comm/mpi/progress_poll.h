#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

namespace flatout::mpi {

// Finds out who is holding the job up. It has a communicator of its own, and sends nothing until it
// is called. One thread uses it at a time.
class ProgressPoll {
 public:
  ProgressPoll();

  // As in Transport.
  void answer(std::int64_t started);
  std::vector<std::int64_t> call(std::int64_t started);

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::int64_t answer_ = 0;  // MPI reads it after the call that sends it
};

}  // namespace flatout::mpi

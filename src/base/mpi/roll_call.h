#pragma once

#include <mpi.h>

#include <cstdint>
#include <string>

namespace flatout::mpi {

// Finds out who is holding the job up. It has a communicator of its own, and sends nothing until it
// is called. One thread uses it at a time.
class RollCall {
 public:
  RollCall();

  // Tells any rank that has asked how many transfers this one has started. Call it often.
  void answer(std::int64_t started);
  // Names the ranks that do not answer, or else those furthest behind, and ends the job.
  [[noreturn]] void end_job(std::int64_t started, double deadline);

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::int64_t answer_ = 0;
};

}  // namespace flatout::mpi

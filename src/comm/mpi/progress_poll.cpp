#include "comm/mpi/progress_poll.h"

#include <thread>

#include "comm/transport.h"
#include "flatout/stopwatch.h"

namespace flatout::mpi {
namespace {

enum Tag { kQuestion, kAnswer };

// Without waiting, as the other rank may be stopped.
void post(const std::int64_t* number, int rank, Tag tag, MPI_Comm communicator) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(number, 1, MPI_INT64_T, rank, tag, communicator, &request);
  MPI_Request_free(&request);
}

// Returns the sender, or -1 if there is no message.
int receive(std::int64_t& number, Tag tag, MPI_Comm communicator) {
  int arrived = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, communicator, &arrived, &status);
  if (arrived == 0) return -1;
  MPI_Recv(&number, 1, MPI_INT64_T, status.MPI_SOURCE, tag, communicator, MPI_STATUS_IGNORE);
  return status.MPI_SOURCE;
}

}  // namespace

ProgressPoll::ProgressPoll() { MPI_Comm_dup(MPI_COMM_WORLD, &communicator_); }

void ProgressPoll::answer(std::int64_t started) {
  std::int64_t unused = 0;
  for (int asker = 0; (asker = receive(unused, kQuestion, communicator_)) >= 0;) {
    answer_ = started;
    post(&answer_, asker, kAnswer, communicator_);
  }
}

std::vector<std::int64_t> ProgressPoll::call(std::int64_t started) {
  int own = 0;
  int size = 0;
  MPI_Comm_rank(communicator_, &own);
  MPI_Comm_size(communicator_, &size);
  std::vector<std::int64_t> progress(size, Transport::kSilent);
  progress[own] = started;
  for (int rank = 0; rank < size; ++rank) {
    if (rank != own) post(&answer_, rank, kQuestion, communicator_);
  }
  for (const Stopwatch watch; watch.seconds() < Transport::kSecondsToAnswer;) {
    answer(started);
    std::int64_t number = 0;
    if (const int rank = receive(number, kAnswer, communicator_); rank >= 0) {
      progress[rank] = number;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return progress;
}

}  // namespace flatout::mpi

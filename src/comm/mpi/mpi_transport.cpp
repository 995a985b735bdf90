// The Transport of a job that mpirun or srun has started.

#include "base/error.h"
#include "comm/mpi/progress_poll.h"
#include "comm/mpi/transfers.h"

namespace flatout::mpi {
namespace {

Group::Place start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  if (provided < MPI_THREAD_SERIALIZED) fail("this MPI has no support for threads; use Open MPI");
  Group::Place place;
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.size);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &place.local_rank);
  MPI_Comm_size(host, &place.local_size);
  MPI_Comm_free(&host);
  return place;
}

class MpiTransport final : public Transport {
 public:
  Group::Place place() const override { return place_; }

  void reduce(const std::byte* data, const Parts& parts, Group::Number number, std::byte* own,
              const Await& await) override {
    transfers_.reduce(data, parts, number, own, await);
  }
  void share(std::byte* data, const Parts& parts, int element_bytes, const Await& await) override {
    Transfers::share(data, parts, element_bytes, await);
  }

  void answer(std::int64_t started) override { progress_poll_.answer(started); }
  std::vector<std::int64_t> poll_progress(std::int64_t started) override {
    return progress_poll_.call(started);
  }

  void leave() override { MPI_Finalize(); }

 private:
  Group::Place place_ = start_mpi();
  Transfers transfers_{place_};
  ProgressPoll progress_poll_;
};

}  // namespace

// The caller owns it. MPI can be started only once.
extern "C" Transport* flatout_mpi() { return new MpiTransport; }

}  // namespace flatout::mpi

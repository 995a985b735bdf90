#include "backend/cuda/nccl_communicator.h"

#include <fmt/core.h>
#include <nccl.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "backend/cuda/library.h"
#include "base/modules.h"
#include "flatout/stopwatch.h"

namespace flatout::cuda {
namespace {

struct Api {
  Library library{"nccl", NCCL_MAJOR};
  FLATOUT_IMPORT(ncclGetUniqueId);
  FLATOUT_IMPORT(ncclGetErrorString);
  FLATOUT_IMPORT(ncclCommInitRankConfig);
  FLATOUT_IMPORT(ncclCommGetAsyncError);
  FLATOUT_IMPORT(ncclCommFinalize);
  FLATOUT_IMPORT(ncclCommDestroy);
  FLATOUT_IMPORT(ncclCommAbort);
  FLATOUT_IMPORT(ncclGroupStart);
  FLATOUT_IMPORT(ncclGroupEnd);
  FLATOUT_IMPORT(ncclAllReduce);
  FLATOUT_IMPORT(ncclReduce);
  FLATOUT_IMPORT(ncclReduceScatter);
  FLATOUT_IMPORT(ncclBroadcast);
  FLATOUT_IMPORT(ncclAllGather);
};

ncclDataType_t type_of(DType dtype) { return dtype == DType::f32 ? ncclFloat32 : ncclBfloat16; }

bool are_equal(const Parts& parts) {
  return std::ranges::all_of(parts,
                             [&](const Range& part) { return part.size() == parts[0].size(); });
}

class Nccl final : public Communicator {
 public:
  Nccl(const Api& api, Gpu& gpu, Group& group) : api_(api), gpu_(gpu), group_(group) {
    ncclUniqueId id{};
    agree_on_start([&] { require(group.is_leader() ? api_.ncclGetUniqueId(&id) : ncclSuccess); });
    id = group.broadcast(id);
    // Only a non-blocking communicator can be given up safely.
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    agree_on_start([&] {
      require(api_.ncclCommInitRankConfig(&communicator_, group.size(), id, group.rank(), &config));
    });
    try_a_sum();
    gpu_.while_waiting = [this](double seconds) { watch(seconds); };
  }

  ~Nccl() override {
    gpu_.while_waiting = nullptr;
    if (communicator_ == nullptr || std::uncaught_exceptions() > 0) {
      abandon();
      return;
    }
    try {
      settle(api_.ncclCommFinalize(communicator_));
      api_.ncclCommDestroy(communicator_);
    } catch (const CudaError&) {
      // It has been abandoned.
    }
  }

  void all_reduce(void* data, std::int64_t elements, DType dtype) override {
    cudaStream_t stream = begin();
    settle(
        api_.ncclAllReduce(data, data, elements, type_of(dtype), ncclSum, communicator_, stream));
  }

  void reduce(const void* data, const Parts& parts, DType dtype, void* own) override {
    cudaStream_t stream = begin();
    if (are_equal(parts)) {
      return settle(api_.ncclReduceScatter(data, own, parts[0].size(), type_of(dtype), ncclSum,
                                           communicator_, stream));
    }
    for_each_part(parts, [&](const Range& part, int rank) {
      return api_.ncclReduce(static_cast<const std::byte*>(data) + part.begin * size_of(dtype), own,
                             part.size(), type_of(dtype), ncclSum, rank, communicator_, stream);
    });
  }

  void share(void* data, const Parts& parts, int element_bytes) override {
    cudaStream_t stream = begin();
    const auto start_of = [&](const Range& part) {
      return static_cast<std::byte*>(data) + part.begin * element_bytes;
    };
    if (are_equal(parts)) {
      return settle(api_.ncclAllGather(start_of(parts[group_.rank()]), data,
                                       parts[0].size() * element_bytes, ncclUint8, communicator_,
                                       stream));
    }
    for_each_part(parts, [&](const Range& part, int rank) {
      return api_.ncclBroadcast(start_of(part), start_of(part), part.size() * element_bytes,
                                ncclUint8, rank, communicator_, stream);
    });
  }

  void join() override {
    done_.record(stream_.get());
    done_.hold_back(gpu_.stream());
  }

 private:
  // Takes a step of the start, and waits until it and `awaited` are over on all ranks. If it fails
  // or hangs on any, all throw Unavailable.
  void agree_on_start(const std::function<void()>& step, const Event* awaited = nullptr) {
    constexpr double kMostSeconds = 120;
    enum State : unsigned { kBusy = 1, kFailed = 2 };
    std::string cause = "NCCL has failed to start on another rank";
    const Stopwatch waited;
    for (bool first = true;; first = false) {
      unsigned own = 0;
      try {
        if (first) step();
        if (communicator_ != nullptr && is_in_progress()) own = kBusy;
        if (awaited != nullptr && !awaited->has_passed()) own = kBusy;
        if (own == kBusy && waited.seconds() > std::min(kMostSeconds, group_.deadline()))
          throw CudaError("NCCL does not finish starting; NCCL_DEBUG=WARN says more");
      } catch (const CudaError& error) {
        cause = error.what();
        own = kFailed;
      }
      const unsigned all = group_.any(own);
      if (all == 0) return;
      if ((all & kFailed) != 0) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    abandon();
    throw Unavailable(cause);
  }

  // The cards connect only at the first collective, which is where a broken link shows.
  void try_a_sum() {
    const DeviceBuffer number = allocate_on_device(sizeof(float));
    float value = 1;
    gpu_.upload(number.get(), &value, sizeof value);
    agree_on_start([&] {
      require(api_.ncclAllReduce(number.get(), number.get(), 1, ncclFloat32, ncclSum, communicator_,
                                 begin()));
    });
    agree_on_start([&] { done_.record(stream_.get()); }, &done_);
    agree_on_start([&] {
      gpu_.download(&value, number.get(), sizeof value);
      if (value != static_cast<float>(group_.size()))
        throw CudaError(fmt::format("NCCL sums {} ones to {}", group_.size(), value));
    });
  }

  // Ends the collectives that are stuck. Until then, freeing any memory would wait for them.
  void abandon() {
    if (communicator_ != nullptr) api_.ncclCommAbort(std::exchange(communicator_, nullptr));
  }

  cudaStream_t begin() {
    if (communicator_ == nullptr) throw CudaError("NCCL has failed before");
    ready_.record(gpu_.stream());
    ready_.hold_back(stream_.get());
    return stream_.get();
  }

  template <class Call>
  void for_each_part(const Parts& parts, const Call& call) {
    require(api_.ncclGroupStart());
    ncclResult_t first_error = ncclSuccess;
    for (int rank = 0; rank < std::ssize(parts); ++rank) {
      const ncclResult_t result = parts[rank].size() > 0 ? call(parts[rank], rank) : ncclSuccess;
      if (first_error == ncclSuccess && result != ncclInProgress) first_error = result;
    }
    const ncclResult_t ending = api_.ncclGroupEnd();  // which has to come before an abort
    require(first_error);
    settle(ending);
  }

  void require(ncclResult_t result) {
    if (result == ncclSuccess || result == ncclInProgress) return;
    abandon();
    throw CudaError(
        fmt::format("NCCL failed: {}; NCCL_DEBUG=WARN says more, and --comm host does without it",
                    api_.ncclGetErrorString(result)));
  }

  bool is_in_progress() {
    ncclResult_t state = ncclSuccess;
    require(api_.ncclCommGetAsyncError(communicator_, &state));
    require(state);
    return state == ncclInProgress;
  }

  // Returns whether NCCL is still busy with the last call.
  bool watch(double seconds_waited) {
    group_.check_deadline(seconds_waited);
    return communicator_ != nullptr && is_in_progress();
  }

  // The call's work is on the stream only once it is no longer in progress.
  void settle(ncclResult_t result) {
    require(result);
    for (const Stopwatch waited; watch(waited.seconds());) std::this_thread::yield();
  }

  const Api api_;
  Gpu& gpu_;
  Group& group_;
  Owned<cudaStream_t> stream_ = make_stream();
  Event ready_;
  Event done_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Communicator> connect_by_nccl(Gpu& gpu, Group& group) {
  std::optional<Api> api;
  std::string cause = "another rank has no NCCL";
  try {
    api.emplace();
  } catch (const Unavailable& error) {
    cause = error.what();
  }
  if (group.any(api ? 0 : 1) != 0) throw Unavailable(cause);
  return std::make_unique<Nccl>(*api, gpu, group);
}

}  // namespace flatout::cuda

#include "backend/cuda/nccl_communicator.h"

#include <fmt/core.h>
#include <nccl.h>

#include <algorithm>
#include <thread>

#include "backend/cuda/library.h"
#include "base/modules.h"
#include "base/stopwatch.h"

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
    if (group.leads()) require(api_.ncclGetUniqueId(&id));
    // Only a non-blocking communicator can be given up safely.
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    settle(api_.ncclCommInitRankConfig(&communicator_, group.size(), group.follow(id), group.rank(),
                                       &config));
    gpu_.while_waiting = [this](double seconds) { watch(seconds); };
  }

  ~Nccl() override {
    bool orderly = std::uncaught_exceptions() == 0;
    try {
      if (orderly) settle(api_.ncclCommFinalize(communicator_));
    } catch (const CudaError&) {
      orderly = false;
    }
    gpu_.while_waiting = nullptr;
    (orderly ? api_.ncclCommDestroy : api_.ncclCommAbort)(communicator_);
  }

  void all_reduce(void* data, std::int64_t elements, DType dtype) override {
    settle(
        api_.ncclAllReduce(data, data, elements, type_of(dtype), ncclSum, communicator_, begin()));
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
  cudaStream_t begin() {
    ready_.record(gpu_.stream());
    ready_.hold_back(stream_.get());
    return stream_.get();
  }

  template <class Call>
  void for_each_part(const Parts& parts, const Call& call) {
    require(api_.ncclGroupStart());
    for (int rank = 0; rank < std::ssize(parts); ++rank) {
      if (parts[rank].size() > 0) require(call(parts[rank], rank));
    }
    settle(api_.ncclGroupEnd());
  }

  void require(ncclResult_t result) const {
    if (result == ncclSuccess || result == ncclInProgress) return;
    throw CudaError(
        fmt::format("NCCL failed: {}; NCCL_DEBUG=WARN says more, and --comm host does without it",
                    api_.ncclGetErrorString(result)));
  }

  // Returns whether NCCL is still busy with the last call.
  bool watch(double seconds_waited) const {
    ncclResult_t state = ncclSuccess;
    require(api_.ncclCommGetAsyncError(communicator_, &state));
    require(state);
    group_.check_deadline(seconds_waited);
    return state == ncclInProgress;
  }

  // The call's work is on the stream only once it is no longer in progress.
  void settle(ncclResult_t result) const {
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

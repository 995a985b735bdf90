// Ranks are processes, and meet through files in a folder that the unique id names. Each call is in
// progress until it has been polled, and all ranks must make the same calls in the same order.

#include <fmt/core.h>
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include "base/files.h"
#include "cuda/doubles/machine.h"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  std::filesystem::path folder;
  int rank;
  int size;
  std::int64_t calls = 0;
  std::vector<std::function<void()>> in_progress;
  std::shared_ptr<bool> aborted = std::make_shared<bool>();
};

namespace flatout::doubles {
namespace {

int open_groups = 0;

struct Call {
  std::string name;  // with all that the ranks must agree on
  const void* sent;
  std::size_t sent_bytes;
  // Gets each rank's bytes.
  std::function<void(const std::vector<std::string>&)> receive;
};

void exchange(const ncclComm& communicator, std::int64_t number, const Call& call) {
  const auto file_of = [&](std::int64_t of, int rank) {
    return communicator.folder / fmt::format("{}.{}", of, rank);
  };
  write_file(file_of(number, communicator.rank),
             call.name + std::string(static_cast<const char*>(call.sent), call.sent_bytes));
  std::vector<std::string> all;
  for (int rank = 0; rank < communicator.size; ++rank) {
    while (!std::filesystem::exists(file_of(number, rank)))
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    const std::string content = read_file(file_of(number, rank), 1 << 30);
    require(content.starts_with(call.name), "all ranks make the same NCCL calls in the same order",
            "NCCL User Guide, Collective Operations");
    all.push_back(content.substr(call.name.size()));
  }
  std::filesystem::remove(file_of(number - 1, communicator.rank));
  call.receive(all);
}

ncclResult_t submit(ncclComm_t communicator, cudaStream_t stream, const Call& call) {
  model_only(!is_captured(stream), "NCCL outside captures");
  require(open_groups > 0 || communicator->in_progress.empty(), "a call has ended before the next",
          "NCCL User Guide, Creating a communicator with options");
  require_device_memory(call.sent, call.sent_bytes);
  communicator->in_progress.emplace_back([=, number = communicator->calls++] {
    enqueue(stream, [=, aborted = communicator->aborted] {
      if (!*aborted) exchange(*communicator, number, call);
    });
  });
  return open_groups > 0 ? ncclSuccess : ncclInProgress;
}

// Each rank sends `blocks` times `count`, and gets the sum of one block at `to`, if that is set.
ncclResult_t sum(const char* name, const void* from, void* to, std::size_t count, int blocks,
                 int block, ncclDataType_t type, ncclRedOp_t operation, int root,
                 ncclComm_t communicator, cudaStream_t stream) {
  model_only(operation == ncclSum && (type == ncclFloat32 || type == ncclBfloat16),
             "sums of fp32 and bf16");
  const DType dtype = type == ncclFloat32 ? DType::f32 : DType::bf16;
  if (to != nullptr) require_device_memory(to, count * size_of(dtype));
  return submit(communicator, stream,
                {fmt::format("{} {} {} {};", name, count, static_cast<int>(type), root), from,
                 count * blocks * size_of(dtype), [=](const std::vector<std::string>& all) {
                   for (std::size_t i = 0; to != nullptr && i < count; ++i) {
                     float total = 0;
                     for (const std::string& bytes : all)
                       total += load(bytes.data(), dtype, block * count + i);
                     store(to, dtype, i, total);
                   }
                 }});
}

// The root's bytes, or with a root of -1 those of all ranks in turn.
ncclResult_t spread(const void* from, void* to, std::size_t count, ncclDataType_t type, int root,
                    ncclComm_t communicator, cudaStream_t stream) {
  model_only(type == ncclUint8, "copies of bytes");
  require_device_memory(to, count * (root < 0 ? communicator->size : 1));
  const auto* sent = static_cast<const std::byte*>(from);
  const auto* received = static_cast<const std::byte*>(to);
  const std::size_t own_place = root < 0 ? count * communicator->rank : 0;
  require(sent == received + own_place || sent + count <= received ||
              sent >= received + count * (root < 0 ? communicator->size : 1),
          "buffers overlap only in the place given", "nccl.h, ncclAllGather and ncclBroadcast");
  return submit(communicator, stream,
                {fmt::format("spread {} {};", count, root), from, count,
                 [=](const std::vector<std::string>& all) {
                   char* next = static_cast<char*>(to);
                   for (int rank = 0; rank < std::ssize(all); ++rank) {
                     if (root < 0 || rank == root) next = std::ranges::copy(all[rank], next).out;
                   }
                 }});
}

ncclResult_t release(ncclComm_t communicator) {
  delete communicator;
  return ncclSuccess;
}

// The knobs hit the rank "nccl_faulty_rank", or by default all.
bool is_faulty(int rank, const char* fault) {
  return knob("nccl_faulty_rank", rank) == rank && knob(fault) != 0;
}

ncclResult_t poll(ncclComm_t communicator, ncclResult_t* state) {
  const int rank = communicator->rank;
  *state = communicator->in_progress.empty() ? ncclSuccess : ncclInProgress;
  for (const auto& start : std::exchange(communicator->in_progress, {})) start();
  if (is_faulty(rank, "nccl_start_hangs")) *state = ncclInProgress;
  if (is_faulty(rank, "nccl_start_fails")) *state = ncclSystemError;
  if (is_faulty(rank, "nccl_fails_after") && communicator->calls > knob("nccl_fails_after")) {
    *state = ncclRemoteError;
    set_stuck(true);
  }
  return ncclSuccess;
}

ncclResult_t abort_all(ncclComm_t communicator) {
  *communicator->aborted = true;
  set_stuck(false);
  return release(communicator);
}

// The folder is named for the interface on which the real one would listen.
ncclResult_t make_id(ncclUniqueId* id) {
  const char* interface = std::getenv("NCCL_SOCKET_IFNAME");
  std::snprintf(id->internal, sizeof id->internal, "nccl-double-on%.20s-XXXXXX",
                interface != nullptr ? interface : "");
  return knob("nccl_has_no_id") == 0 && mkdtemp(id->internal) != nullptr ? ncclSuccess
                                                                         : ncclSystemError;
}

}  // namespace

Symbols nccl_symbols() {
  return {
      FLATOUT_DOUBLE(ncclGetUniqueId, make_id),
      FLATOUT_DOUBLE(ncclGetErrorString, [](ncclResult_t) { return "an error of the double"; }),
      FLATOUT_DOUBLE(
          ncclCommInitRankConfig,
          [](ncclComm_t* communicator, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
            model_only(config->blocking == 0, "non-blocking communicators");
            require(std::filesystem::is_directory(id.internal), "all ranks have the first one's id",
                    "nccl.h, ncclGetUniqueId");
            *communicator = new ncclComm{id.internal, rank, size, 0, {[] {}}};
            return ncclInProgress;
          }),
      FLATOUT_DOUBLE(ncclCommGetAsyncError, poll),
      FLATOUT_DOUBLE(ncclCommFinalize, [](ncclComm_t) { return ncclSuccess; }),
      FLATOUT_DOUBLE(ncclCommDestroy, release),
      FLATOUT_DOUBLE(ncclCommAbort, abort_all),
      FLATOUT_DOUBLE(ncclGroupStart,
                     [] {
                       ++open_groups;
                       return ncclSuccess;
                     }),
      FLATOUT_DOUBLE(ncclGroupEnd,
                     [] {
                       require(open_groups-- > 0, "a group that ends has started",
                               "nccl.h, ncclGroupEnd");
                       return ncclInProgress;
                     }),
      FLATOUT_DOUBLE(ncclAllReduce,
                     [](const void* from, void* to, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
                       return sum("all-reduce", from, to, count, 1, 0, type, operation, -1,
                                  communicator, stream);
                     }),
      FLATOUT_DOUBLE(
          ncclReduce,
          [](const void* from, void* to, std::size_t count, ncclDataType_t type,
             ncclRedOp_t operation, int root, ncclComm_t communicator, cudaStream_t stream) {
            return sum("reduce", from, root == communicator->rank ? to : nullptr, count, 1, 0, type,
                       operation, root, communicator, stream);
          }),
      FLATOUT_DOUBLE(ncclReduceScatter,
                     [](const void* from, void* to, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
                       return sum("reduce-scatter", from, to, count, communicator->size,
                                  communicator->rank, type, operation, -1, communicator, stream);
                     }),
      FLATOUT_DOUBLE(ncclBroadcast, spread),
      FLATOUT_DOUBLE(ncclAllGather,
                     [](const void* from, void* to, std::size_t count, ncclDataType_t type,
                        ncclComm_t communicator, cudaStream_t stream) {
                       return spread(from, to, count, type, -1, communicator, stream);
                     })};
}

}  // namespace flatout::doubles

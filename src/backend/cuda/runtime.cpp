#include "backend/cuda/runtime.h"

#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>

#include "flatout/text.h"

namespace flatout::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw CudaError(fmt::format("CUDA failed while {}: {} ({})", doing, cudaGetErrorString(status),
                              static_cast<int>(status)));
}

Owned<cudaStream_t> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  return {stream, cudaStreamDestroy};
}

Event::Event(bool timed) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming),
        "making an event");
  event_ = {event, cudaEventDestroy};
}

void Event::record(cudaStream_t stream) const {
  check(cudaEventRecord(event_.get(), stream), "recording an event");
}

void Event::hold_back(cudaStream_t stream) const {
  check(cudaStreamWaitEvent(stream, event_.get(), 0), "joining two streams");
}

bool Event::has_passed() const {
  const cudaError_t status = cudaEventQuery(event_.get());
  if (status == cudaErrorNotReady) return false;
  check(status, "running earlier work");
  return true;
}

double Event::seconds_since(const Event& earlier) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, earlier.event_.get(), event_.get()), "timing");
  return milliseconds / 1e3;
}

DeviceBuffer allocate_on_device(std::int64_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<std::int64_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw CudaError(
        fmt::format("the GPU has no {} free; stop other programs on it, or lower --memory-limit",
                    format_bytes(bytes)));
  }
  check(status, "allocating memory");
  return {static_cast<std::byte*>(memory), cudaFree};
}

DeviceBuffer allocate_pinned(std::int64_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, std::max<std::int64_t>(bytes, 1), cudaHostAllocPortable),
        "pinning host memory");
  return {static_cast<std::byte*>(memory), cudaFreeHost};
}

std::byte* Growing::at_least(std::int64_t bytes) {
  if (bytes > bytes_) {
    // Freeing waits for the whole device, and for ever if a collective is stuck. So the smaller
    // buffers are kept to the end; as each has twice the size of the last, that at most doubles it.
    const std::int64_t wanted = std::max(bytes, 2 * bytes_);
    const DeviceBuffer larger = allocate_(wanted);
    buffer_ = {larger.get(), [larger, smaller = buffer_](std::byte* /*memory*/) {}};
    bytes_ = wanted;
  }
  return buffer_.get();
}

NvtxRange::NvtxRange(const char* name) { nvtxRangePushA(name); }

NvtxRange::~NvtxRange() { nvtxRangePop(); }

}  // namespace flatout::cuda

// The CUDA runtime's functions, on the pretended GPU.

#include <fmt/core.h>

#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <set>
#include <utility>

#include "base/half.h"
#include "cuda/doubles/machine.h"

using Work = std::function<void()>;

// NOLINTBEGIN(readability-identifier-naming)
struct CUgraph_st {
  std::vector<Work> work;
};
struct CUgraphExec_st {
  std::shared_ptr<const std::vector<Work>> work;
};
struct CUstream_st {
  struct Queue {
    std::deque<Work> work;
    std::int64_t started = 0;

    std::int64_t end() const { return started + std::ssize(work); }
    void run_until(std::int64_t position) {
      while (started < position) {
        const Work next = std::move(work.front());
        work.pop_front();
        ++started;
        next();
      }
    }
  };
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  bool computes = false;
};
struct CUevent_st {
  bool timed = false;
  bool computes = false;
  std::shared_ptr<CUstream_st::Queue> queue;
  std::int64_t position = 0;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};
// NOLINTEND(readability-identifier-naming)

namespace flatout::doubles {
namespace {

struct Allocation {
  std::size_t bytes;
  bool on_device;
};

struct Machine {
  std::map<const std::byte*, Allocation> memory;
  std::set<cudaStream_t> streams;
  cudaStream_t captured = nullptr;
  std::unique_ptr<CUgraph_st> graph;  // null once the capture is spoilt
  cudaError_t last_error = cudaSuccess;
  bool stuck = false;
  std::chrono::nanoseconds ahead{};
  std::map<std::string, std::int64_t> counts;
};

Machine& machine() {
  static Machine& machine = *new Machine;
  return machine;
}

cudaError_t failing(cudaError_t error) { return machine().last_error = error; }

// For the calls that are illegal during a capture.
bool spoils_capture() {
  machine().graph.reset();
  return machine().captured != nullptr;
}

void require_memory(const void* start, std::size_t bytes, bool on_device) {
  const auto* first = static_cast<const std::byte*>(start);
  auto found = machine().memory.upper_bound(first);
  const bool inside = found != machine().memory.begin() &&
                      (--found)->second.on_device == on_device &&
                      first + bytes <= found->first + found->second.bytes;
  if (bytes == 0) return;
  if (!on_device) model_only(inside, "copies with pinned host memory");
  require(inside, "device memory is allocated", "cuda_runtime_api.h, cudaErrorIllegalAddress");
}

std::size_t card_bytes() { return std::size_t{1'000'000} * knob("megabytes", 8000); }

cudaError_t allocate(void** memory, std::size_t bytes, bool on_device) {
  if (spoils_capture()) return failing(cudaErrorStreamCaptureUnsupported);
  if (on_device && bytes > card_bytes()) return failing(cudaErrorMemoryAllocation);
  count("allocations");
  model_only(posix_memalign(memory, 256, bytes) == 0, "memory that the host has");
  std::memset(*memory, 0xff, std::min<std::size_t>(bytes, 1 << 20));
  machine().memory[static_cast<std::byte*>(*memory)] = {bytes, on_device};
  return cudaSuccess;
}

void finish(cudaStream_t stream) {
  require(!machine().stuck, "a stuck collective is aborted first, or this waits for ever",
          "NCCL User Guide, Error handling and communicator abort");
  if (stream->computes && !stream->queue->work.empty()) count("waits for an idle device");
  stream->queue->run_until(stream->queue->end());
}

// It waits for the whole device, as the real one does.
cudaError_t release(void* memory, bool on_device) {
  if (spoils_capture()) return failing(cudaErrorStreamCaptureUnsupported);
  for (cudaStream_t stream : machine().streams) finish(stream);
  require_memory(memory, 1, on_device);
  machine().memory.erase(static_cast<std::byte*>(memory));
  std::free(memory);
  return cudaSuccess;
}

}  // namespace

int knob(const std::string& name, int otherwise) {
  const char* set = std::getenv("FLATOUT_DOUBLE");
  const std::string list = fmt::format(",{},", set != nullptr ? set : "");
  if (list.find(',' + name + ',') != std::string::npos) return 1;
  const std::size_t at = list.find(',' + name + '=');
  return at == std::string::npos ? otherwise : std::stoi(list.substr(at + name.size() + 2));
}

void count(const std::string& name) { ++machine().counts[name]; }

extern "C" std::int64_t flatout_double_count(const char* name) { return machine().counts[name]; }

void require(bool holds, const char* rule, const char* source) {
  if (holds) return;
  fmt::print(stderr, "broken rule: {} ({})\n", rule, source);
  std::abort();
}

void model_only(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "the double knows only {}\n", what);
  std::abort();
}

void require_device_memory(const void* start, std::int64_t bytes) {
  require_memory(start, bytes, true);
}

void enqueue(cudaStream_t stream, Work work) {
  model_only(machine().streams.contains(stream), "streams that cudaStreamCreateWithFlags has made");
  count("work on streams");
  if (knob("dry") != 0) work = [] {};
  if (stream == machine().captured) {
    if (machine().graph) machine().graph->work.push_back(std::move(work));
    return;
  }
  stream->queue->work.push_back(std::move(work));
  if (!stream->computes && knob("eager") != 0) stream->queue->run_until(stream->queue->end());
}

bool is_captured(cudaStream_t stream) { return stream == machine().captured; }

bool is_idle(cudaStream_t stream) { return stream->queue->work.empty(); }

void mark_as_compute_stream(cudaStream_t stream) { stream->computes = true; }

void set_stuck(bool stuck) { machine().stuck = stuck; }

void pass_time(double seconds) {
  machine().ahead += std::chrono::nanoseconds(static_cast<std::int64_t>(1e9 * seconds));
}

void cut_to_tf32(std::span<float> values) {
  constexpr std::uint32_t kDropped = (1U << 13U) - 1;
  const std::uint32_t half = knob("tf32_rounds") != 0 ? kDropped / 2 + 1 : 0;
  for (float& value : values) {
    if (std::isfinite(value))
      value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + half) & ~kDropped);
  }
}

float load(const void* tensor, DType dtype, std::int64_t index) {
  if (dtype == DType::f16) return static_cast<float>(static_cast<const Float16*>(tensor)[index]);
  if (dtype == DType::bf16) return static_cast<float>(static_cast<const BFloat16*>(tensor)[index]);
  return static_cast<const float*>(tensor)[index];
}

void store(void* tensor, DType dtype, std::int64_t index, float value) {
  if (dtype == DType::f16) static_cast<Float16*>(tensor)[index] = Float16::nearest(value);
  if (dtype == DType::bf16) static_cast<BFloat16*>(tensor)[index] = BFloat16::nearest(value);
  if (dtype == DType::f32) static_cast<float*>(tensor)[index] = value;
}

}  // namespace flatout::doubles

using namespace flatout::doubles;

// NOLINTBEGIN(readability-identifier-naming)
cudaError_t cudaGetLastError() { return std::exchange(machine().last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t /*error*/) { return "an error of the double"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = knob("driver", CUDART_VERSION);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (knob("cards", 2) == 0) return failing(cudaErrorNoDevice);  // which leaves the count unwritten
  *count = knob("cards", 2);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int card) {
  return card < knob("cards", 2) ? cudaSuccess : failing(cudaErrorInvalidDevice);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*card*/) {
  *properties = {};
  std::strcpy(properties->name, "Emulated GPU");
  properties->major = knob("capability", 80) / 10;
  properties->minor = knob("capability", 80) % 10;
  properties->multiProcessorCount = knob("processors", 2);
  properties->totalGlobalMem = card_bytes();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* address, int length, int card) {
  std::snprintf(address, length, "0000:0%d:00.0", card);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* possible, int /*card*/, int /*other*/) {
  *possible = knob("no_peers") == 0 ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = card_bytes();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) { return allocate(memory, bytes, true); }
cudaError_t cudaFree(void* memory) { return release(memory, true); }
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return allocate(memory, bytes, false);
}
cudaError_t cudaFreeHost(void* memory) { return release(memory, false); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  require_memory(to, bytes, kind != cudaMemcpyDeviceToHost);
  require_memory(from, bytes, kind != cudaMemcpyHostToDevice);
  if (kind == cudaMemcpyDeviceToHost) count("downloads");
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  require_memory(to, bytes, true);
  enqueue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  model_only(flags == cudaStreamNonBlocking, "non-blocking streams");
  machine().streams.insert(*stream = new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (spoils_capture()) return failing(cudaErrorStreamCaptureUnsupported);
  finish(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  machine().streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  model_only(!is_captured(stream), "events outside captures");
  event->time = std::make_shared<std::chrono::steady_clock::time_point>();
  enqueue(stream,
          [time = event->time] { *time = std::chrono::steady_clock::now() + machine().ahead; });
  event->computes = stream->computes;
  event->queue = stream->queue;
  event->position = stream->queue->end();
  return cudaSuccess;
}

// The first time that it is asked, the work is not done.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (spoils_capture()) return failing(cudaErrorStreamCaptureUnsupported);
  if (!event->queue || event->queue->started >= event->position) return cudaSuccess;
  if (machine().stuck) return cudaErrorNotReady;
  if (knob("no_host_waits") != 0 && !event->timed && event->position < event->queue->end())
    return cudaSuccess;
  if (event->computes && event->position == event->queue->end()) count("waits for an idle device");
  event->queue->run_until(event->position);
  return cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  require(start->timed && end->timed && end->queue->started >= end->position,
          "timed events have passed", "cuda_runtime_api.h, cudaEventElapsedTime");
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (spoils_capture()) return failing(cudaErrorStreamCaptureIsolation);
  if (!event->queue || knob("no_stream_waits") != 0) return cudaSuccess;
  enqueue(stream,
          [queue = event->queue, position = event->position] { queue->run_until(position); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  model_only(machine().captured == nullptr, "one capture at a time");
  machine().captured = stream;
  machine().graph = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  require(std::exchange(machine().captured, nullptr) == stream, "the capture that ends has begun",
          "cuda_runtime_api.h, cudaStreamEndCapture");
  if (knob("no_capture") != 0) machine().graph.reset();
  *graph = machine().graph.release();
  return *graph != nullptr ? cudaSuccess : failing(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{std::make_shared<std::vector<Work>>(graph->work)};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  count("graph launches");
  enqueue(stream, [work = executable->work] {
    for (const Work& one : *work) one();
  });
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)

#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>
#include <type_traits>

#include "backend/backend.h"

// Owners for the CUDA runtime's objects.

namespace flatout::cuda {

class CudaError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws CudaError, after clearing the error if it can be cleared.
void check(cudaError_t status, const char* doing);

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// It does not wait for the default stream, which nothing here uses.
Owned<cudaStream_t> make_stream();

class Event {
 public:
  explicit Event(bool timed = false);

  void record(cudaStream_t stream) const;
  // Later work on `stream` waits for what was recorded last.
  void hold_back(cudaStream_t stream) const;
  // True also if nothing was recorded.
  bool has_passed() const;
  double seconds_since(const Event& earlier) const;

 private:
  Owned<cudaEvent_t> event_;
};

// Neither is cleared.
DeviceBuffer allocate_on_device(std::int64_t bytes);
DeviceBuffer allocate_pinned(std::int64_t bytes);

// Memory that is replaced by more when it is too small. Nothing may be using it then.
class Growing {
 public:
  explicit Growing(DeviceBuffer (*allocate)(std::int64_t)) : allocate_(allocate) {}

  std::byte* at_least(std::int64_t bytes);
  std::byte* get() const { return buffer_.get(); }

 private:
  DeviceBuffer (*allocate_)(std::int64_t);
  DeviceBuffer buffer_;
  std::int64_t bytes_ = 0;
};

// A named span in NVIDIA's profilers.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name);
  ~NvtxRange();
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace flatout::cuda

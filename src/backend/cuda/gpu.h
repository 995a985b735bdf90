#pragma once

#include <array>
#include <functional>
#include <set>
#include <string>

#include "backend/cuda/runtime.h"
#include "backend/cuda_module.h"

namespace flatout::cuda {

// One card, its compute stream, and the copies to and from it. One thread at a time uses it.
class Gpu {
 public:
  Gpu(int card, AnnounceFallback announce);

  int card() const { return card_; }
  const cudaDeviceProp& properties() const { return properties_; }
  int capability() const { return 10 * properties_.major + properties_.minor; }
  cudaStream_t stream() const { return stream_.get(); }

  // Large ones go through pinned memory and a copy stream, beside the work enqueued before.
  void upload(void* device, const void* host, std::int64_t bytes);
  void download(void* host, const void* device, std::int64_t bytes);
  void copy(void* device, const void* other, std::int64_t bytes) const;

  // By polling, which leaves the core to the loader and lets `while_waiting` end a hopeless wait.
  void wait_for(const Event& event) const;
  void synchronize() const;
  double time(const std::function<void()>& work) const;

  // Tells the user, unless it has told of this `kind` before.
  void fall_back(const std::string& kind, const std::string& cause);

  bool tf32 = false;
  std::function<void(double seconds)> while_waiting;

 private:
  struct Stage {
    Growing pinned{allocate_pinned};
    Growing device{allocate_on_device};
    Event copied;
    Event used;
  };
  template <std::size_t kStages>
  struct Ring {
    std::array<Stage, kStages> stages;
    std::size_t turn = 0;
  };

  template <std::size_t kStages>
  Stage& fill_next(Ring<kStages>& ring, const void* host, std::int64_t bytes, std::int64_t room);

  int card_;
  cudaDeviceProp properties_;  // reading them selects the card, which the members below need
  AnnounceFallback announce_;
  std::set<std::string> announced_;
  Owned<cudaStream_t> stream_ = make_stream();
  Owned<cudaStream_t> copy_stream_ = make_stream();
  // Their lengths bound how far the host runs ahead.
  Ring<32> small_;
  Ring<3> large_;
  Growing downloaded_{allocate_pinned};
  Event reached_;
};

// A list that kernels read. It goes to the device when it changes, which is only in the uncaptured
// first run.
class DeviceList {
 public:
  template <class T>
  const T* holding(Gpu& gpu, const std::vector<T>& items) {
    return static_cast<const T*>(holding(gpu, std::as_bytes(std::span(items))));
  }

 private:
  const void* holding(Gpu& gpu, std::span<const std::byte> bytes);

  std::vector<std::byte> content_;
  DeviceBuffer buffer_;
};

}  // namespace flatout::cuda

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <typeindex>
#include <vector>

#include "backend/communicator.h"
#include "backend/precision.h"
#include "backend/step_values.h"
#include "base/thread_pool.h"
#include "graph/op.h"
#include "image/image_device.h"

// The seam between the compiler and a device. Pointers here are device addresses. Work is done in
// the order it was enqueued, and is known to be complete only after download or synchronize.

namespace flatout::inline backend {

struct KernelArgs {
  std::vector<void*> inputs;  // null where absent
  std::vector<void*> outputs;
  void* scratch = nullptr;
  void* packed = nullptr;  // see Packing
  const StepValues* step = nullptr;
  bool whole_batch = false;  // whether the host knows that every row is filled

  template <class T = float>
  const T* in(std::size_t position) const {
    return state<T>(position);
  }
  // For an input that the op writes.
  template <class T = float>
  T* state(std::size_t position) const {
    return position < inputs.size() ? static_cast<T*>(inputs[position]) : nullptr;
  }
  template <class T = float>
  T* out(std::size_t position) const {
    return position < outputs.size() ? static_cast<T*>(outputs[position]) : nullptr;
  }
};

using Enqueue = std::function<void(const KernelArgs&)>;

// A kernel's own form of one input, which it then reads in place of that input. The runtime packs
// before each use, or only in the prepare phase if the input cannot change between steps.
struct Packing {
  int input = 0;
  std::int64_t bytes = 0;
  Enqueue enqueue;  // from that input to `packed`
};

// An output that may share its memory with an input of the same size.
struct InPlace {
  int input = 0;
  int output = 0;
};

// The work of one node, on memory it is given. Enqueuing allocates nothing.
struct Kernel {
  Enqueue enqueue;
  std::int64_t scratch_bytes = 0;
  std::vector<InPlace> in_place;
  std::optional<Packing> packing;
  bool replayable = true;           // false if the host has to run `enqueue` itself at every step
  std::int64_t repeated_bytes = 0;  // that it moves besides one pass over its inputs and outputs
  double product_share = 1;         // of the plain method's multiplications that it carries out
};

struct Launch {
  Enqueue enqueue;
  KernelArgs args;
  bool replayable = true;
  std::string label;  // for profilers
};

// A fixed list of launches, in whatever form the device replays best.
class Executable {
 public:
  virtual ~Executable() = default;
  // `whole_batch` is as in KernelArgs.
  virtual void enqueue(bool whole_batch) = 0;
};

// Follows a few bytes of device memory, without ever leaving the device idle.
class Gauge {
 public:
  virtual ~Gauge() = default;
  virtual void enqueue_reading() = 0;
  // The last reading or, where the device runs behind the host, the one before it if there is one.
  virtual void read(void* host) = 0;
};

// Device memory, which starts as zeros. Freed with its last owner.
using DeviceBuffer = std::shared_ptr<std::byte>;

// A device's speed by its kind and size alone, for choices that must not vary from run to run.
struct NominalRates {
  double flops = 0;
  double bytes_per_second = 0;
  double launch_seconds = 0;
};

class Backend;

// The way to give each of a host's threads work of its own.
struct ThreadLanes {
  ThreadPool* pool = nullptr;
  // Its fp32 and int8 kernels stay on the thread that calls them. They pack their inputs as the
  // usual ones do, and work in place on the same ones.
  Backend* one_thread = nullptr;
};

// Outlives the kernels and executables it makes.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string description() const = 0;
  virtual std::int64_t memory_bytes() const = 0;
  // Whether it works in the host's memory and on the pool's threads, which the loader uses too.
  virtual bool is_host() const = 0;
  virtual NominalRates nominal_rates() const = 0;

  // Those it can run, the fastest first.
  virtual std::vector<Precision> precisions() const = 0;
  // For the kernels prepared from now on. Returns what the user should know of it, if anything.
  virtual std::string use_precision(Precision precision) = 0;

  // Why there is no kernel for this node, or nothing if there is one.
  virtual std::optional<std::string> why_unsupported(const Signature& node) const = 0;
  // The types of op that it has kernels for.
  virtual std::vector<std::type_index> op_types() const = 0;
  virtual Kernel prepare(const Signature& node) = 0;
  virtual std::unique_ptr<Executable> link(std::vector<Launch> launches) = 0;
  virtual std::optional<ThreadLanes> lanes() { return std::nullopt; }

  virtual DeviceBuffer allocate(std::int64_t bytes) = 0;
  // The content is no longer needed, so the host may use the memory until it is next written.
  virtual void lend(const DeviceBuffer& /*buffer*/, std::int64_t /*bytes*/) {}
  // The host memory may be reused as soon as this returns.
  virtual void upload(void* device, const void* host, std::int64_t bytes) = 0;
  virtual void download(void* host, const void* device, std::int64_t bytes) = 0;
  virtual void copy(void* device, const void* other, std::int64_t bytes) = 0;
  virtual std::unique_ptr<Gauge> make_gauge(const void* device, std::int64_t bytes) = 0;
  virtual void synchronize() = 0;

  // The seconds that the device takes for what `work` enqueues. Waits for it.
  virtual double time(const std::function<void()>& work) = 0;
  // The share of the last moments in which the device worked, if its driver tells.
  virtual std::optional<double> utilization() { return std::nullopt; }

  // Null if the device leaves all images to the loader.
  virtual std::unique_ptr<ImageDevice> open_images(const DeviceImageOptions& /*options*/) {
    return nullptr;
  }
  // The device's own way to the other ranks. Throws Unavailable, on all ranks alike.
  virtual std::unique_ptr<Communicator> connect(Group& group) = 0;
};

}  // namespace flatout::inline backend

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/op.h"

// The seam between the compiler and a device. Pointers here are device addresses. Work is done in
// the order it was enqueued, and is known to be complete only after download or synchronize.

namespace flatout {

// What changes from step to step. It lives on the device, so launches never change.
struct StepValues {
  std::int32_t samples = 0;  // how many rows of the batch are filled; at least 1
  float learning_rate = 0;
  std::uint64_t random_key = 0;  // differs in every pass of a run

  // A batch may go through in parts, whose results are accumulated.
  std::int32_t part = 0;
  std::int32_t parts = 1;
  float share = 1;  // this part's share of the batch
};

struct KernelArgs {
  std::vector<void*> inputs;  // null where absent
  std::vector<void*> outputs;
  void* scratch = nullptr;
  void* packed = nullptr;  // see Packing
  const StepValues* step = nullptr;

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
};

struct Launch {
  Enqueue enqueue;
  KernelArgs args;
};

// A fixed list of launches, in whatever form the device replays best.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void enqueue() = 0;
};

// Device memory, which starts as zeros. Freed with its last owner.
using Buffer = std::shared_ptr<std::byte>;

// Outlives the kernels and executables it makes.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string description() const = 0;
  virtual std::int64_t memory_bytes() const = 0;

  // Why there is no kernel for this node, or nothing if there is one.
  virtual std::optional<std::string> objection(const Signature& node) const = 0;
  virtual Kernel prepare(const Signature& node) = 0;
  virtual std::unique_ptr<Executable> link(std::vector<Launch> launches) = 0;

  virtual Buffer allocate(std::int64_t bytes) = 0;
  // The host memory may be reused as soon as this returns.
  virtual void upload(void* device, const void* host, std::int64_t bytes) = 0;
  virtual void download(void* host, const void* device, std::int64_t bytes) = 0;
  virtual void synchronize() = 0;
};

}  // namespace flatout

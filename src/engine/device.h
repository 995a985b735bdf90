#pragma once

#include <memory>

#include "backend/backend.h"
#include "base/context.h"
#include "data/loader.h"
#include "engine/step_graph.h"
#include "flatout/compute.h"
#include "image/image_memory.h"
#include "runtime/program.h"

namespace flatout::inline engine {

// The threads and back end that one call into the library works with, as one rank of a group.
class Device {
 public:
  enum class FirstUse { self_test, trust };

  Device(const ComputeOptions& options, Observer& observer, Group& group = alone(),
         FirstUse first_use = FirstUse::self_test);

  // The options, with nothing left automatic.
  const ComputeOptions& options() const { return options_; }
  Backend& backend() { return *backend_; }
  Context context() { return {pool_, observer_}; }
  Group& group() { return group_; }
  Target target() const;

  // For what is compiled from now on. Throws InputError if the device lacks it. Returns a caveat.
  std::string use_precision(const std::string& name);
  void use_fusion(bool fusion) { options_.fusion = fusion; }

  // This rank's, after --memory-limit.
  std::int64_t host_memory() const;
  std::int64_t memory() const;
  // Throws InputError, with the remedy, if `bytes` is more than that.
  void require_memory(std::int64_t bytes, int batch_size) const;

  // A communicator to the other ranks: the device's own, such as NCCL, or one `through_host`
  // memory.
  Ranks connect(bool through_host);
  // Lets a loader share its batches among the ranks, and hand images to the device.
  void configure_loader(LoaderOptions& loading);

  // Each fallback from a fast path to a slower one so far. The observer was warned of each.
  const std::vector<std::string>& fallbacks() const { return fallbacks_; }

 private:
  void open_backend(FirstUse first_use);
  void fall_back(const std::string& what);

  ComputeOptions options_;
  Observer& observer_;
  Group& group_;
  ThreadPool pool_;
  std::int64_t limit_;
  ImageMemoryLimit image_memory_{host_memory(), pool_.size()};
  Precision precision_ = Precision::fp32;
  std::vector<std::string> fallbacks_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Communicator> own_link_;
  std::unique_ptr<Communicator> staged_link_;
};

}  // namespace flatout::inline engine

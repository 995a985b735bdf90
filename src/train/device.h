#pragma once

#include <memory>

#include "backend/backend.h"
#include "base/context.h"
#include "flatout/compute.h"
#include "runtime/program.h"
#include "train/step_graph.h"

namespace flatout {

// The threads and back end that one call into the library works with.
class Device {
 public:
  Device(const ComputeOptions& options, Observer& observer);

  // The options, with nothing left automatic.
  const ComputeOptions& options() const { return options_; }
  Backend& backend() { return *backend_; }
  Context context() { return {pool_, observer_}; }
  Fusion fusion() const { return {options_.fusion, support_of(*backend_)}; }

  // Throws InputError, with the remedy, if `bytes` is more than the device has.
  void require_memory(std::int64_t bytes, int batch_size) const;

 private:
  ComputeOptions options_;
  Observer& observer_;
  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace flatout

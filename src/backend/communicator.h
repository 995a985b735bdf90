#pragma once

#include <memory>

#include "comm/group.h"
#include "graph/tensor_type.h"

namespace flatout::inline backend {

class Backend;

// Group's transfers, on device memory. Each starts after the work enqueued so far, and runs beside
// later work until `join`. Sums are of fp32 or bf16.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual void all_reduce(void* data, std::int64_t elements, DType dtype) = 0;
  virtual void reduce(const void* data, const Parts& parts, DType dtype, void* own) = 0;
  virtual void share(void* data, const Parts& parts, int element_bytes) = 0;
  // Work enqueued from now on waits for the transfers.
  virtual void join() = 0;
};

// For a device whose memory is the host's.
std::unique_ptr<Communicator> make_direct_communicator(Group& group);

// For any device: everything is staged through host memory.
std::unique_ptr<Communicator> make_staged_communicator(Backend& backend, Group& group);

}  // namespace flatout::inline backend

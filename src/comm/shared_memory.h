#pragma once

#include <memory>

#include "comm/transport.h"

namespace flatout::inline comm {

// Connects the ranks of one host through memory that they inherit from the process that forks
// them. It has no name and no socket, so no other process can reach it, and it leaves nothing
// behind. Copies refer to the same memory.
class SharedMemory {
 public:
  struct Outbox;

  explicit SharedMemory(int ranks);

  int ranks() const { return ranks_; }
  std::unique_ptr<Transport> transport_of(int rank) const;
  // Whether the rank has done its last transfer, so that no other can be waiting for it.
  bool has_left(int rank) const;

 private:
  int ranks_;
  std::shared_ptr<Outbox> outboxes_;  // one for each rank
};

}  // namespace flatout::inline comm

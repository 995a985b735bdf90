#pragma once

#include <mpi.h>

#include <vector>

#include "comm/transport.h"

namespace flatout::mpi {

// Group's two transfers as MPI's non-blocking collectives, in pieces of bounded size.
class Transfers {
 public:
  explicit Transfers(const Group::Place& place) : place_(place) {}

  void reduce(const std::byte* data, const Parts& parts, Group::Number number, std::byte* own,
              const Transport::Await& await);
  static void share(std::byte* data, const Parts& parts, int element_bytes,
                    const Transport::Await& await);

 private:
  Group::Place place_;
  std::vector<std::byte> received_;
};

}  // namespace flatout::mpi

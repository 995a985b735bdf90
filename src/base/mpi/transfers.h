#pragma once

#include <mpi.h>

#include <functional>
#include <vector>

#include "base/group.h"

namespace flatout::mpi {

// Group's two transfers as MPI's non-blocking collectives, in pieces of bounded size.
class Transfers {
 public:
  // `complete` returns when the request has ended.
  Transfers(const Group::Place& place, std::function<void(MPI_Request&)> complete)
      : place_(place), complete_(std::move(complete)) {}

  void reduce(const std::byte* data, const Parts& parts, Group::Number number, std::byte* own);
  void share(std::byte* data, const Parts& parts, int element_bytes);

 private:
  Group::Place place_;
  std::function<void(MPI_Request&)> complete_;
  std::vector<std::byte> received_;
};

}  // namespace flatout::mpi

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
  // Calls start(piece, request) and, once that has ended, finish(piece), for each piece in order.
  void in_pieces(std::int64_t pieces, const std::function<void(std::int64_t, MPI_Request&)>& start,
                 const std::function<void(std::int64_t)>& finish) const;

  Group::Place place_;
  std::function<void(MPI_Request&)> complete_;
  std::vector<std::byte> received_;
};

}  // namespace flatout::mpi

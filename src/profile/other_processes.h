#pragma once

#include "comm/group.h"
#include "flatout/stopwatch.h"

namespace flatout::inline profile {

// Follows what other processes take of the cores that this one may use, from its construction on.
class OtherProcesses {
 public:
  // The share that they took of `threads` cores, after filling any that are to spare. All ranks ask
  // together, and get the largest.
  double share_of(int threads, Group& group) const;

 private:
  struct CoreSeconds {
    int cores = 0;
    double all = 0;
    double own = 0;
  };
  static CoreSeconds read();

  CoreSeconds start_ = read();
  Stopwatch watch_;
};

}  // namespace flatout::inline profile

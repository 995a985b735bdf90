#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/arithmetic.h"

namespace flatout::inline comm {

// For each rank, its shard of an array. They follow each other in order.
using Parts = std::vector<Range>;

Parts even_parts(std::int64_t elements, int ranks);

// The processes of one job, each with a device. All make the same calls in the same order, on host
// memory. If a rank is waited for too long, the job ends with its name.
class Group {
 public:
  struct Place {
    int rank = 0;
    int size = 1;
    int local_rank = 0;  // among the ranks of this host
    int local_size = 1;
  };
  enum class Number { f32, bf16 };

  virtual ~Group() = default;

  const Place& place() const { return place_; }
  int rank() const { return place_.rank; }
  int size() const { return place_.size; }
  // The leader, rank 0, prints the messages and writes the files.
  bool is_leader() const { return place_.rank == 0; }

  // These two only start, and run in order. Their memory is in use until `wait` returns.
  // Reduce-scatter: sums `data` over the ranks, in rank order, and puts this rank's part of the sum
  // at `own`.
  virtual void start_reduce(const void* data, const Parts& parts, Number number, void* own) = 0;
  // All-gather: fills the other parts of `data` with those of their ranks.
  virtual void start_share(void* data, const Parts& parts, int element_bytes) = 0;
  virtual void wait() = 0;

  virtual void set_deadline(double seconds) = 0;
  virtual double deadline() const = 0;
  // For a wait outside this class that depends on the others. Ends the job past the deadline.
  virtual void check_deadline(double seconds_waited) = 0;

  // Each rank's value, in rank order.
  template <class T>
  std::vector<T> gather(const T& own) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(size(), own);
    start_share(all.data(), even_parts(size(), size()), sizeof(T));
    wait();
    return all;
  }
  // The ranks' lists, one after the other.
  template <class T>
  std::vector<T> join(std::span<const T> own) {
    Parts parts;
    for (const std::int64_t count : gather(std::ssize(own))) {
      const std::int64_t begin = parts.empty() ? 0 : parts.back().end;
      parts.push_back({begin, begin + count});
    }
    std::vector<T> all(parts.back().end);
    std::ranges::copy(own, all.begin() + parts[rank()].begin);
    start_share(all.data(), parts, sizeof(T));
    wait();
    return all;
  }
  // The leader's value.
  template <class T>
  T broadcast(const T& own) {
    return size() == 1 ? own : gather(own).front();
  }
  bool broadcast(bool own) { return broadcast(own ? 1 : 0) != 0; }
  std::string broadcast(const std::string& own);
  // The bits that any rank has set.
  unsigned any(unsigned bits);

 protected:
  Place place_;
};

// This process by itself.
Group& alone();

// The job that this process was started in. The first call joins it. That throws Unavailable
// if it needs MPI and there is none, or InputError if MPI does not connect what the launcher
// started.
Group& whole_job();

}  // namespace flatout::inline comm

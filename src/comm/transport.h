#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "comm/group.h"

namespace flatout::inline comm {

// What carries a job's transfers. Data moves only while it is being called, by one thread at a
// time.
class Transport {
 public:
  // Returns once the condition holds, or ends the job at its deadline.
  using Await = std::function<void(const std::function<bool()>& condition)>;
  static constexpr std::int64_t kSilent = -1;
  static constexpr double kSecondsToAnswer = 2;

  virtual ~Transport() = default;

  virtual Group::Place place() const = 0;

  // As in Group, but they are over on return.
  virtual void reduce(const std::byte* data, const Parts& parts, Group::Number number,
                      std::byte* own, const Await& await) = 0;
  virtual void share(std::byte* data, const Parts& parts, int element_bytes,
                     const Await& await) = 0;

  // Tells any rank that polls how many transfers this one has started. Call it often.
  virtual void answer(std::int64_t started) = 0;
  // That number for each rank, or kSilent for one that has not answered in kSecondsToAnswer.
  virtual std::vector<std::int64_t> poll_progress(std::int64_t started) = 0;

  // After the last transfer.
  virtual void leave() = 0;
};

}  // namespace flatout::inline comm

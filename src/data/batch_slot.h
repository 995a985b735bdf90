#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/loader.h"
#include "data/skip_log.h"
#include "image/image.h"

namespace flatout {

// The memory of one batch. Threads fill different rows at the same time.
class BatchSlot {
 public:
  BatchSlot(int rows, const Preprocessing& preprocessing);

  Canvas image(int row) const;
  void set_sample(int row, std::int64_t sample, int label);
  void set_fault(int row, std::string reason) { faults_[row] = std::move(reason); }
  bool has_fault(int row) const { return !faults_[row].empty(); }
  // Records that `share` of each row's image comes from the other's.
  void set_mixed(int row, int other, float share);

  // Logs the faults among the first `rows` rows and closes their gaps. May leave the batch empty.
  Batch finish(int rows, SkipLog& skips);

 private:
  Buffer pixels_;
  Canvas first_;
  std::vector<std::int64_t> samples_;
  std::vector<std::int32_t> labels_;
  std::vector<std::int32_t> other_labels_;
  std::vector<float> other_shares_;
  std::vector<std::string> faults_;
};

}  // namespace flatout

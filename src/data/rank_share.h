#pragma once

#include "comm/group.h"
#include "data/batch_slot.h"

namespace flatout::inline data {

// One rank's rows of every batch of an epoch, numbered without gaps. The ranks' rows follow each
// other within a batch, so together they take the batch that one process would.
class RankShare {
 public:
  // Throws InputError if a full batch leaves a rank without a row.
  RankShare(std::int64_t samples, int batch_size, Group& group);

  std::int64_t batches() const { return divide_up(samples_, batch_size_); }
  std::int64_t rows() const { return rows_of(batch_size_).size(); }  // in a full batch
  std::int64_t count() const;
  std::int64_t in_epoch(std::int64_t position) const;

  // Makes `faults` those of all ranks, and returns each rank's size; nothing if this one is alone.
  std::span<const int> compare_notes(int size, std::vector<Fault>& faults);

 private:
  Range rows_of(std::int64_t batch_size) const;

  std::int64_t samples_;
  std::int64_t batch_size_;
  Group& group_;
  std::vector<int> sizes_;
};

}  // namespace flatout::inline data

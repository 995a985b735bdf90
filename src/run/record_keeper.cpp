#include "run/record_keeper.h"

#include <utility>

namespace flatout::inline run {

void RecordKeeper::note_trained(const Batch& batch) {
  for (const std::int64_t sample : std::span(batch.samples, batch.size)) {
    if (noted_[sample]) continue;
    noted_[sample] = true;
    fresh_.push_back(train_.content_key(sample));
  }
}

void RecordKeeper::note_held_out(const Outcomes& validation) {
  if (std::exchange(has_held_out_, true)) return;
  TrainingRecord::Keys keys;
  keys.reserve(validation.size());
  for (const Scores::Outcome& outcome : validation) keys.push_back(outcome.content_key);
  record_.add_held_out(keys);
}

void RecordKeeper::gather() {
  TrainingRecord::Keys keys = std::exchange(fresh_, {});
  if (group_.size() > 1) keys = group_.join<std::uint64_t>(keys);
  if (!keys.empty()) record_.add_trained(keys);
}

void RecordKeeper::write(const RunFolder& folder) {
  if (written_size_ == record_.size()) return;
  folder.write_record(record_);
  written_size_ = record_.size();
}

}  // namespace flatout::inline run

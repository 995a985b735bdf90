#pragma once

#include "data/loader.h"
#include "data/training_record.h"
#include "run/run_folder.h"

namespace flatout::inline run {

// Adds to a run's record as its batches go by, so that no file is read for the record's sake.
class RecordKeeper {
 public:
  // `train` should keep its content keys. All that it is given must outlive it.
  RecordKeeper(TrainingRecord& record, const Samples& train, Group& group)
      : record_(record), train_(train), group_(group), noted_(train.size()) {}

  void note_trained(const Batch& batch);
  void note_held_out(const Outcomes& validation);
  // Brings the record up to date with what every rank has noted. They all call it.
  void gather();
  // Does nothing if the file is up to date.
  void write(const RunFolder& folder);

 private:
  TrainingRecord& record_;
  const Samples& train_;
  Group& group_;
  std::vector<bool> noted_;
  TrainingRecord::Keys fresh_;
  bool has_held_out_ = false;
  std::int64_t written_size_ = -1;
};

}  // namespace flatout::inline run

#pragma once

#include "train/run_folder.h"
#include "train/run_plan.h"

namespace flatout {

// The leader's hold on the run folder, which a resumed run takes before it reads the checkpoint.
class FolderClaim {
 public:
  explicit FolderClaim(const TrainOptions& options);

  std::optional<RunFolder> folder;  // the leader's alone
};

// All the parts of a run, new or resumed, set up and ready for its next step. Nothing is written
// until every option has been checked.
class TrainingJob : public FolderClaim, public RunPlan {
 public:
  TrainingJob(const TrainOptions& asked, Observer& observer);

  std::string run_dir;
  bool caches = false;  // later epochs may load faster than the first
  std::optional<Loader> train_loader;
  std::optional<Loader> validation_loader;
};

}  // namespace flatout

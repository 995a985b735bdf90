#pragma once

#include <optional>
#include <string>
#include <vector>

#include "features/findings.h"
#include "run/run_display.h"
#include "train/run_inputs.h"
#include "train/training_job.h"

namespace flatout::inline recipe {

// The run folder of a run that works in stages. A resumed run goes through all stages again, on
// the stored features, and the files change only once it has caught up. So the checkpoint holds
// no weights, and a step in it is a stage.
class StageLog {
 public:
  // Throws InputError if the run cannot go on from the checkpoint. `inputs` must outlive it.
  StageLog(const TrainOptions& options, RunFolderLock& lock,
           const std::optional<Checkpoint>& checkpoint, const RunInputs& inputs,
           const ModelSpec& spec, Device& device);

  const std::filesystem::path& path() const { return folder_.path(); }
  int stages_done() const { return static_cast<int>(state_.steps); }
  // Whether an earlier process got a model from the next stage.
  bool is_catching_up() const { return state_.steps < earlier_stages_; }

  struct Stage {
    std::string description;
    std::string evidence;  // for keeping it or not, in words
    bool kept = false;

    TrainingPoint training;
    std::optional<Headline> score;
    bool renews_score = false;  // `score` is of all stages so far, as that of folds is
    std::vector<SkippedFile> skipped;
  };
  // Before the first stage has a model, after the inputs' data was divided anew.
  void take_new_split(Device& device);
  void note_trained(const FeatureTable& table);
  Headline headline_of(Outcomes outcomes, bool of_test);
  void begin(const std::string& status);
  // `best` is the model to keep after this stage, which may be `own`.
  void add(const Stage& stage, const Model& own, const Model& best, double seconds);
  void show_findings(const Findings& findings, const Model& best, Device& device);
  // Fills in what the folder knows.
  void finish(TrainResult& result, const std::string& status);

 private:
  void write_models(const Model& own, const Model& best);
  void write_checkpoint_of(std::int64_t stages);
  void open_display(Device& device);

  const TrainOptions& options_;
  const RunInputs& inputs_;
  ModelSpec spec_;
  Observer& observer_;
  RunState state_;
  std::int64_t earlier_stages_ = 0;
  TrainingRecord record_;
  RunFolder& folder_;
  std::optional<RunDisplay> display_;
  std::vector<StageResult> stages_;
  std::vector<RunReport::Fact> stage_facts_;
  std::int64_t written_best_ = 0;
};

}  // namespace flatout::inline recipe

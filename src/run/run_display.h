#pragma once

#include "engine/device.h"
#include "flatout/stopwatch.h"
#include "report/event_file.h"
#include "run/run_folder.h"

namespace flatout::inline run {

// Keeps a run's report and event file up to date. Training never stops for them: a failure is
// one warning. All that it is given must outlive it.
class RunDisplay {
 public:
  // `report` has what does not change.
  RunDisplay(RunReport report, const RunFolder& folder, const Samples& validation,
             const ModelSpec& spec, Context context);

  // Whether enough time has passed that a refresh costs next to nothing.
  bool due() const;
  void refresh(const RunState& state, const std::string& status, bool running);
  // These show from the next refresh on.
  void show_test(const Score& score);
  void show_final_model(const BestModel& best, const Model& model, Device& device);
  void show_audit(std::vector<Gallery> galleries) { report_.audit = std::move(galleries); }
  void show_stages(std::vector<RunReport::Fact> stages) { report_.stages = std::move(stages); }

 private:
  void show_best(const BestModel& best);

  RunReport report_;
  const RunFolder& folder_;
  const Samples& validation_;

  Preprocessing input_;
  Context context_;
  std::optional<EventFile> events_;
  Stopwatch since_refresh_;
  double refresh_seconds_ = 0;
  bool warned_ = false;
};

// The settings and sizes that head a run's report.
std::vector<RunReport::Fact> run_facts(const TrainOptions& options, const std::string& model,
                                       const std::string& recipe, const TrainingData& data,
                                       const std::string& device);

}  // namespace flatout::inline run

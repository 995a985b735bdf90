#pragma once

#include "flatout/doctor.h"
#include "profile/device_peaks.h"
#include "profile/loading_probe.h"
#include "profile/step_timing.h"
#include "train/run_plan.h"

namespace flatout::inline profile {

// Measures the stages of a planned run of plain steps, and of variations on it. All ranks do so
// together, and get the leader's figures.
class Examination {
 public:
  // `inputs` are set if they are open already.
  Examination(const TrainOptions& options, std::optional<RunInputs> inputs,
              std::filesystem::path scratch, Observer& observer);

  RunPlan& plan() { return plan_; }
  const Workload& workload() const { return work_; }
  // The stages, the device's figures and the cautions.
  const Diagnosis& findings() const { return findings_; }
  double gradient_bytes() const { return gradient_bytes_; }
  const StepRequest& request() const { return request_; }
  bool needs_decoding() const { return !train_.is_decoded(); }
  bool grows() const { return grows_; }

  struct Sets {
    Loading train;
    Loading validation;
  };
  Sets loading_with(const DataOptions& data, int batch_size);
  Sets loading_from_pack();

  struct StepTimes {
    int batch = 0;
    double step = 0;
    double infer = 0;  // for each image
  };
  // With the device as it is set now. Unless `with_others`, each rank runs its share alone.
  StepTimes time_step(const StepRequest& request, bool with_others = false);

  // The estimate, with the step, validation and checkpoint of a run with other options, timed for
  // about so many seconds. At another input size its loading is timed too.
  Workload retimed(Workload estimate, TrainOptions options, double seconds);

 private:
  void measure_step();
  void measure_launches(StepRig& rig);
  void measure_together(StepRig& rig);
  double time_transfer();
  Sets loading_of(const LoaderOptions& training, const LoaderOptions& validating);
  Sets over_all_ranks(Sets sets);
  void begin(const char* activity);
  void list_stages();
  void add_cautions();

  std::filesystem::path scratch_;
  RunPlan plan_;
  Group& group_ = plan_.device.group();
  StepRequest request_;
  bool grows_;
  LoadingProbe train_;
  std::optional<LoadingProbe> validation_;
  Workload work_;
  Diagnosis findings_;
  std::vector<Stage> step_stages_;
  StepWork step_work_;
  double together_ = 0;  // seconds for each image
  double gradient_bytes_ = 0;
};

// Adds those of fetching, decoding and copying that take any time.
void list_loading_stages(const Workload& work, std::vector<Stage>& stages);

}  // namespace flatout::inline profile

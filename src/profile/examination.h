#pragma once

#include "flatout/doctor.h"
#include "profile/loading_probe.h"
#include "profile/step_timing.h"
#include "train/run_plan.h"

namespace flatout::inline profile {

// Measures the stages of a planned run, and of variations on it. All ranks do so together, and get
// the leader's figures.
class Examination {
 public:
  Examination(const TrainOptions& options, std::filesystem::path scratch, Observer& observer);

  RunPlan& plan() { return plan_; }
  const Workload& workload() const { return work_; }
  // The stages and the device's figures.
  const Diagnosis& findings() const { return findings_; }
  // The steps' measured speed with the loader, over that which the stages give.
  double agreement() const { return agreement_; }
  double gradient_bytes() const { return gradient_bytes_; }
  const StepRequest& request() const { return request_; }
  bool can_be_packed() const { return !train_.is_decoded(); }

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

 private:
  void measure_step();
  void measure_launches(StepRig& rig);
  void measure_reviews(StepRig& rig);
  void measure_together(StepRig& rig);
  double time_inference(StepRig& rig);
  double time_transfer();
  Sets over_all_ranks(Sets sets);
  void begin(const char* activity);
  void list_stages();

  std::filesystem::path scratch_;
  RunPlan plan_;
  Group& group_ = plan_.device.group();
  StepRequest request_;
  LoadingProbe train_;
  std::optional<LoadingProbe> validation_;
  Workload work_;
  Diagnosis findings_;
  std::vector<Stage> step_stages_;
  double together_ = 0;  // seconds for each image
  double agreement_ = 1;
  double gradient_bytes_ = 0;
};

}  // namespace flatout::inline profile

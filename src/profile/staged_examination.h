#pragma once

#include "profile/examination.h"
#include "recipe/backbone.h"

namespace flatout::inline profile {

// Measures the stages that a run in stages may take, on one device.
class StagedExamination {
 public:
  StagedExamination(const TrainOptions& options, RunInputs inputs, std::filesystem::path scratch,
                    Observer& observer);

  // The first call also makes the findings.
  Course course_of(const TrainOptions& options, Backbone backbone);
  Course course_of(const TrainOptions& options);

  const Diagnosis& findings() const { return findings_; }
  Device& device() { return device_; }
  const RunInputs& inputs() const { return inputs_; }

 private:
  Leg frozen_leg(const TrainOptions& options, const std::function<Model()>& open);
  Leg fine_tuning_leg(TrainOptions options, int epochs, Model model, const Workload& frozen);
  void begin(const char* activity);

  RunInputs inputs_;
  std::filesystem::path scratch_;
  Device device_;
  LoadingProbe train_;
  std::optional<LoadingProbe> validation_;
  Diagnosis findings_;
};

}  // namespace flatout::inline profile

#pragma once

#include <filesystem>

#include "profile/forecast.h"
#include "profile/step_timing.h"
#include "train/run_plan.h"

// Measurements of a planned run that do not involve its loader.
namespace flatout::inline profile {

// With its counts, and no times.
Workload counts_of(RunPlan& plan);

// For each validation image.
double time_inference(RunPlan& plan, StepRig& rig);
// Sets the times of validating and saving. Checkpoints are tried in `scratch`.
void time_reviews(RunPlan& plan, StepRig& rig, double step_seconds,
                  const std::filesystem::path& scratch, Workload& work);
// Workload::growing, for a plan that is compiled at full size and whose step takes `work`.
double time_growing(RunPlan& plan, const Workload& work);

}  // namespace flatout::inline profile

#pragma once

#include <functional>

#include "flatout/doctor.h"
#include "profile/examination.h"

namespace flatout::inline profile {

// One change to a run, or several together.
struct Remedy {
  Advice advice;
  std::string effect;  // what it does to its own stage, as a sentence without its end
  std::vector<std::function<void(Workload&)>> changes;
  std::vector<std::function<void(TrainOptions&)>> settings;
  std::optional<PackOptions> pack;  // to be made first; `settings` leave the data to the caller

  Workload applied_to(Workload work) const;
};

// Measures the changes that could matter. Each concerns a stage of its own, so they combine.
std::vector<Remedy> find_remedies(Examination& examination);

// Predicts and explains each, adds the best combination, and puts the fastest first.
std::vector<Remedy> rank_remedies(std::vector<Remedy> remedies, const Workload& work);

}  // namespace flatout::inline profile

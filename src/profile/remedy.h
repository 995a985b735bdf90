#pragma once

#include <functional>

#include "flatout/doctor.h"
#include "profile/forecast.h"

namespace flatout::inline profile {

// Less than this is within the noise of measuring.
constexpr double kLeastGain = 1.1;

// One change to a run, or several together.
struct Remedy {
  Advice advice;
  std::string effect;  // what it does to its own stage, as a sentence without its end
  std::vector<std::function<void(Workload&)>> changes;
  std::vector<std::function<void(TrainOptions&)>> settings;
  std::optional<PackOptions> pack;  // to be made first; `settings` leave the data to the caller
  std::optional<Course> measured;   // the changed run itself, which takes the place of `changes`

  Workload applied_to(Workload work) const;
  Course applied_to(Course course) const;
  TrainOptions applied_to(TrainOptions options) const;

  // Asks for this input size, which would by itself stop the images from growing.
  void set_size(const std::string& size, bool grows);
};

// Unset if all cores are in use.
std::optional<Remedy> more_threads(int used);

// Adds the best combination of those that keep the model, if it has several of them.
void add_combination(std::vector<Remedy>& remedies, const Course& course);

// Predicts and explains each, and sorts them as a Diagnosis has them. `doubt` is an Outlook's.
void rank_remedies(std::vector<Remedy>& remedies, const Course& course, double doubt);

}  // namespace flatout::inline profile

#pragma once

#include "models/model.h"
#include "profile/remedy.h"

namespace flatout::inline profile {

// The model of a run, and how the run uses it.
struct ModelInUse {
  ModelSpec spec;
  bool is_pretrained = false;
  bool works_in_stages = false;

  bool grows = false;
};

// Times a run with these options. With `stand_in` it takes random weights, so that nothing is
// downloaded. Throws InputError if there can be no such run.
using CourseTimer = std::function<Course(const TrainOptions& options, bool stand_in)>;

// Unset if the course has no others.
std::optional<Remedy> certain_stages_alone(Course course);

// Freezing, a smaller size and a smaller network, as far as the run can take them.
std::vector<Remedy> find_model_changes(const TrainOptions& options, const ModelInUse& model,
                                       const CourseTimer& time);

}  // namespace flatout::inline profile

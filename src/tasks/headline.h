#pragma once

#include "data/samples.h"
#include "data/training_record.h"
#include "flatout/score.h"
#include "tasks/scores.h"

namespace flatout::inline tasks {

struct HeadlineRequest {
  const Samples& samples;
  const std::vector<ClassLabel>& classes;
  std::string origin;            // completes "72 images ..."
  const TrainingRecord* record;  // null if there is none
  bool score_seen = false;
};

// The score that is reported, and the counts behind it.
struct Headline {
  Scores scores;
  Score score;
};

// Takes the images that the model was trained on out of `outcomes`, unless there are no others.
Score accuracy_of_unseen(Outcomes& outcomes, const HeadlineRequest& request);
// That, with all else that one label a sample gives.
Headline headline_of(Outcomes outcomes, const HeadlineRequest& request);

// Wilson's 95% interval of a share that was measured on this many independent samples.
std::pair<double, double> wilson_interval(double share, double samples);

}  // namespace flatout::inline tasks

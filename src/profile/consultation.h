#pragma once

#include "profile/remedy.h"

namespace flatout::inline profile {

// Everything that the doctor measures of a run.
struct Consultation {
  Diagnosis findings;  // the stages, the device's figures, the cautions and the doubts
  Course course;
  std::vector<Remedy> remedies;  // ranked
  int threads = 1;               // of this host
  double gradient_bytes = 0;

  // The share by which a predicted time may be off.
  double doubt() const;
};

// `ranks` is the number that the run is thought to have, which decides whether it may work in
// stages. All ranks of the job call this together.
Consultation consult(TrainOptions options, int ranks, Observer& observer);

}  // namespace flatout::inline profile

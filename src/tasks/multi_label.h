#pragma once

#include "tasks/label_metrics.h"
#include "tasks/task.h"

namespace flatout::inline tasks {

// The logits of some outcomes of the multi_label task, with the true labels of their samples.
class MarkedOutcomes {
 public:
  MarkedOutcomes(const Outcomes& outcomes, const Samples& samples);

  MarkedLogits view() const { return {labels_, logits_, marks_}; }

 private:
  int labels_;
  std::vector<float> logits_;
  std::vector<float> marks_;
};

}  // namespace flatout::inline tasks

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flatout {

// A top-1 accuracy, with what a reader needs in order to judge it.
struct Score {
  std::string images;  // which were scored, in words
  std::int64_t samples = 0;
  double top1 = 0;
  double low = 0;  // the ends of the 95% interval
  double high = 0;
  std::optional<double>
      balanced;  // the mean of the classes' accuracies, if their sizes differ much
  std::vector<std::string> never_predicted;  // classes that have images
  // Images that the model, or one that it started from, was trained on. Unset if there is no
  // record.
  std::optional<std::int64_t> seen_in_training;
  // True if those images are among `samples`. Otherwise they were left out.
  bool training_accuracy = false;
};

}  // namespace flatout

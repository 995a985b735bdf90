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

// With no more decimals than the number of images warrants.
std::string top1_percent(const Score& score);

// Such as "69.4% (95% interval 58.0% to 78.9%) on 72 images held out from photos".
std::string score_in_words(const Score& score);

// A sentence for each further thing that its reader must know. Like the above, they hold names,
// which are arbitrary bytes.
std::vector<std::string> remarks_on(const Score& score);

}  // namespace flatout

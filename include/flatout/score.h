#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flatout {

// How a model that gives several labels does on one of them. A ratio of 0 to 0 is 0.
struct LabelScore {
  std::string name;
  std::int64_t samples = 0;                 // that have it
  std::optional<double> average_precision;  // unset if there are none
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

struct MultiLabelScore {
  double map = 0;  // the mean of the labels' average precisions
  double micro_f1 = 0;
  std::vector<LabelScore> labels;  // in the order of the outputs
};

// An accuracy, with what a reader needs in order to judge it.
struct Score {
  std::string images;  // which were scored, in words
  std::int64_t samples = 0;
  double top1 = 0;  // with several labels, the share of the images on which all are right
  double low = 0;   // the ends of the 95% interval
  double high = 0;
  std::optional<double>
      balanced;  // the mean of the classes' accuracies, if their sizes differ much
  std::vector<std::string> never_predicted;  // classes that have images
  // Images that the model, or one that it started from, was trained on. Unset if there is no
  // record.
  std::optional<std::int64_t> seen_in_training;
  // True if those images are among `samples`. Otherwise they were left out.
  bool training_accuracy = false;

  std::optional<MultiLabelScore> multi_label;
  bool of_clips = false;
  // How far the top probability is from the accuracy, on average over ten ranges of it.
  std::optional<double> calibration_error;

  // The figure by which models are compared.
  double headline() const { return multi_label ? multi_label->map : top1; }
};

// "top-1" or "mAP".
const char* headline_name(const Score& score);
// With no more decimals than the number of images warrants.
std::string headline_text(const Score& score);

// Such as "69.4% (95% interval 58.0% to 78.9%) on 72 images held out from photos".
std::string score_in_words(const Score& score);

// A sentence for each further thing that its reader must know. Like the above, they hold names,
// which are arbitrary bytes.
std::vector<std::string> remarks_on(const Score& score);

}  // namespace flatout

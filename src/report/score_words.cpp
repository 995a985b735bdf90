#include "flatout/score.h"

#include <fmt/core.h>

#include "data/ignored_files.h"

namespace flatout {

namespace {

std::string interval_of(const Score& score) {
  return fmt::format("95% interval {:.1f}% to {:.1f}%", 100 * score.low, 100 * score.high);
}

}  // namespace

const char* headline_name(const Score& score) { return score.multi_label ? "mAP" : "top-1"; }

std::string headline_text(const Score& score) {
  if (score.multi_label) return fmt::format("{:.3f}", score.multi_label->map);
  return fmt::format("{:.{}f}%", 100 * score.top1, score.samples >= 2000 ? 2 : 1);
}

std::string score_in_words(const Score& score) {
  const std::string detail = score.multi_label
                                 ? fmt::format("micro F1 {:.3f}", score.multi_label->micro_f1)
                                 : interval_of(score);
  return fmt::format("{} ({}) on {} {}{} {}", headline_text(score), detail, score.samples,
                     score.of_clips ? "clip" : "image", score.samples == 1 ? "" : "s",
                     score.images);
}

std::vector<std::string> remarks_on(const Score& score) {
  std::vector<std::string> remarks;
  if (score.multi_label)
    remarks.push_back(fmt::format("Every label is right on {:.1f}% of them ({}).", 100 * score.top1,
                                  interval_of(score)));
  const std::int64_t seen = score.seen_in_training.value_or(0);
  if (score.training_accuracy) {
    remarks.push_back(
        fmt::format("This is training accuracy: the model was trained on {} of these images, so "
                    "expect less on new ones.",
                    seen >= score.samples ? "all" : std::to_string(seen)));
  } else if (seen > 0) {
    remarks.push_back(fmt::format(
        "Left out: {} image{} that the model was trained on (--score-seen scores them too).", seen,
        seen == 1 ? "" : "s"));
  }
  if (!score.seen_in_training) {
    remarks.emplace_back(
        "The model has no record of its training images, so none could be left out.");
  }
  if (score.balanced) {
    remarks.push_back(fmt::format(
        "The classes are uneven. Balanced accuracy, which counts each alike, is {:.1f}%.",
        100 * *score.balanced));
  }
  if (!score.never_predicted.empty())
    remarks.push_back("Never predicted: " + list_some(score.never_predicted));
  return remarks;
}

}  // namespace flatout

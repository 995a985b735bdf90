#include "cli/score_output.h"

#include "flatout/score.h"
#include "flatout/text.h"

namespace flatout::cli {

Json seen_json(const std::optional<Score>& score) {
  return score && score->seen_in_training ? Json(*score->seen_in_training) : Json();
}

Json score_json(const std::optional<Score>& score) {
  if (!score) return {};
  return {{"images", score->images},
          {"samples", score->samples},
          {"top1", score->top1},
          {"interval", {score->low, score->high}},
          {"balanced_accuracy", score->balanced ? Json(*score->balanced) : Json()},
          {"never_predicted", score->never_predicted},
          {"seen_in_training", seen_json(score)},
          {"training_accuracy", score->training_accuracy}};
}

std::string score_text(const std::string& title, const Score& score) {
  std::string text = title + ": " + printable(score_in_words(score)) + '\n';
  for (const std::string& remark : remarks_on(score)) text += "  " + printable(remark) + '\n';
  return text;
}

}  // namespace flatout::cli

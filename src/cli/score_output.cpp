#include "cli/score_output.h"

#include "flatout/score.h"
#include "flatout/text.h"

namespace flatout::cli {

Json seen_json(const std::optional<Score>& score) {
  return score && score->seen_in_training ? Json(*score->seen_in_training) : Json();
}

Json top1_json(const std::optional<Score>& score) {
  return score && !score->multi_label ? Json(score->top1) : Json();
}

Json label_score_json(const std::optional<Score>& score, double MultiLabelScore::*figure) {
  return score && score->multi_label ? Json((*score->multi_label).*figure) : Json();
}

Json score_json(const std::optional<Score>& score) {
  if (!score) return {};
  Json json{
      {"images", score->images},
      {"samples", score->samples},
      {"top1", top1_json(score)},
      {"interval", {score->low, score->high}},
      {"balanced_accuracy", score->balanced ? Json(*score->balanced) : Json()},
      {"never_predicted", score->never_predicted},
      {"calibration_error", score->calibration_error ? Json(*score->calibration_error) : Json()},
      {"seen_in_training", seen_json(score)},
      {"training_accuracy", score->training_accuracy}};
  if (!score->multi_label) return json;
  json.update({{"map", score->multi_label->map},
               {"micro_f1", score->multi_label->micro_f1},
               {"exact_match", score->top1}});
  return json;
}

std::string score_text(const std::string& title, const Score& score) {
  std::string text = title + ": " + printable(score_in_words(score)) + '\n';
  for (const std::string& remark : remarks_on(score)) text += "  " + printable(remark) + '\n';
  return text;
}

}  // namespace flatout::cli

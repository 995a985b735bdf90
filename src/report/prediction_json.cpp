#include "flatout/prediction_json.h"

#include <nlohmann/json.hpp>

#include "flatout/text.h"

namespace flatout {

std::string prediction_json(const Prediction& prediction) {
  using Json = nlohmann::ordered_json;
  Json top = Json::array();
  for (const Guess& guess : prediction.top) {
    top.push_back({{"class", valid_utf8(guess.label.name)},
                   {"id", valid_utf8(guess.label.id)},
                   {"index", guess.index},
                   {"probability", guess.probability}});
  }
  Json json{{"path", valid_utf8(prediction.path)}};
  if (const auto& stretch = prediction.stretch)
    json.update({{"start", stretch->start}, {"end", stretch->end}});
  if (prediction.labels) {
    Json& labels = json["labels"] = Json::array();
    for (const Guess& guess : *prediction.labels) labels.push_back(valid_utf8(guess.label.name));
  }
  json["unknown"] = prediction.unknown.value_or(false);
  json["top"] = std::move(top);
  return json.dump();
}

}  // namespace flatout

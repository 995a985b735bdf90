#pragma once

#include <optional>
#include <string>

#include "cli/json.h"
#include "flatout/score.h"

namespace flatout::cli {

// Null if there is no score.
Json score_json(const std::optional<Score>& score);
Json seen_json(const std::optional<Score>& score);
// These two are also null for a score of the other kind.
Json top1_json(const std::optional<Score>& score);
Json label_score_json(const std::optional<Score>& score, double MultiLabelScore::*figure);

// A line that starts with `title`, and the remarks under it.
std::string score_text(const std::string& title, const Score& score);

}  // namespace flatout::cli

#pragma once

#include <string>

#include <optional>
#include "data/survey.h"
#include "flatout/train.h"

// Which runs work in stages: features and a head first, and gradient steps later if at all.
namespace flatout::inline recipe {

constexpr const char* kDefaultBackbone = "vit_small_patch14_dinov2";

// The first flag, such as "epochs", that is set and that only gradient steps can honour. Empty if
// there is none.
std::string flag_for_steps(const TrainOptions& options);

// Unset unless the starting model lies in a run folder.
std::optional<TrainOptions> options_of_starting_run(const TrainOptions& options);

// As far as the options tell. Throws InputError for flags that contradict each other.
bool may_work_in_stages(const TrainOptions& options, int ranks);

// False for digits, glyphs and the like, of which a network that learned from photos knows little.
bool resembles_photos(const ImageSurvey& survey);

}  // namespace flatout::inline recipe

#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include <optional>
#include "image/image_size.h"
#include "models/model.h"

namespace flatout::inline training {

// Some epochs that are trained with one compiled step. The weights, the optimizer's memory and the
// loader's cache belong to the run, and carry over from stage to stage.
struct TrainingStage {
  int first_epoch = 0;  // from 0
  ImageSize size;       // of the training images; validation always has the model's own
  std::set<std::string> frozen;
};

// Divides a run of so many epochs into stages, in order and from epoch 0. `whole` is what the
// options describe. The batch size, the cache and the augmentation are planned for that, so no
// stage may have larger images or fewer frozen layers. A stage may unfreeze layers, but not freeze
// more. Their optimizer state then starts at zero, while Adam's bias correction goes on counting
// from the start of the run, so their first updates are several times larger than usual.
using StagePlanner =
    std::function<std::vector<TrainingStage>(const TrainingStage& whole, int epochs)>;

inline std::vector<TrainingStage> one_stage(const TrainingStage& whole, int /*epochs*/) {
  return {whole};
}

// Progressive resizing: the first epochs have images of half the size, and the next of three
// quarters. Its planner throws InputError if the network cannot take those.
StagePlanner growing_images(const ModelSpec& spec);
// Whether that is possible, and the images and the run are large enough for it.
bool gains_by_growing(const ModelSpec& spec, std::optional<int> epochs);

// Throws if the stages break those rules, or if the model's tensors depend on the size and a stage
// changes it.
void check_stages(const std::vector<TrainingStage>& stages, const TrainingStage& whole,
                  const ModelSpec& spec);

inline const TrainingStage& stage_of_epoch(const std::vector<TrainingStage>& stages, int epoch) {
  return *(std::ranges::upper_bound(stages, epoch, {}, &TrainingStage::first_epoch) - 1);
}

}  // namespace flatout::inline training

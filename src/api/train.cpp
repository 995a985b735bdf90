#include "flatout/train.h"

#include "engine/ranks.h"
#include "recipe/recipe.h"

namespace flatout {

TrainResult train(const TrainOptions& options, Observer& observer) {
  RankObserver heard(observer, join_ranks(options.distribution));
  return train_by_recipe(options, heard);
}

}  // namespace flatout

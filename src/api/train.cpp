#include "flatout/train.h"

#include "engine/ranks.h"
#include "train/trainer.h"

namespace flatout {

TrainResult train(const TrainOptions& options, Observer& observer) {
  RankObserver heard(observer, join_ranks(options.distribution));
  Trainer trainer(options, heard);
  TrainResult result = trainer.run();
  trainer.score_test(result);
  return result;
}

}  // namespace flatout

#include "flatout/train.h"

#include "train/team.h"
#include "train/trainer.h"

namespace flatout {

TrainResult train(const TrainOptions& options, Observer& observer) {
  RankObserver heard(observer, join_team(options.distribution));
  return Trainer(options, heard).run();
}

}  // namespace flatout

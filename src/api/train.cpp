#include "flatout/train.h"

#include "train/trainer.h"

namespace flatout {

TrainResult train(const TrainOptions& options, Observer& observer) {
  return Trainer(options, observer).run();
}

}  // namespace flatout

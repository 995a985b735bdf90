#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flatout/classes.h"
#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout {

// Members that train has too are its flags of the same name.
struct BatchLoaderOptions {
  std::string data;
  // True: the training part, shuffled and augmented. False: the validation part if there is one, in
  // order, and resized as for evaluation.
  bool train = true;
  std::string classes;
  std::string img_size;  // empty: 224, or the size of tiny images
  std::string fit;
  int batch_size = 32;  // of this rank
  bool drop_last = false;
  std::int64_t seed = 0;
  int threads = 0;
  // Ranks with the same seed divide each epoch. In training a few samples are repeated, so that
  // all have as many.
  int rank = 0;
  int world_size = 1;

  DataOptions loading;
  AugmentOptions augmentation;  // without mixup and cutmix
  ReadOptions reading;
};

struct LoadedBatch {
  // [labels.size()][frames][height][width][3]. They are the holder's: no later batch overwrites
  // them.
  std::shared_ptr<std::uint8_t> pixels;
  int height = 0;
  int width = 0;
  std::vector<std::int64_t> labels;
  int frames = 1;
  // With several labels an image, these count in place of `labels`: [images][classes], 0 or 1.
  std::vector<float> marks;
};

// Of the caller's loop, over all its epochs so far.
struct LoaderReport {
  std::int64_t images = 0;
  double seconds = 0;
  double seconds_waited = 0;  // for a batch
  std::string advice;
  std::vector<SkippedFile> skipped;
};

// Loads batches in the background, for a training loop of your own. One thread at a time may use
// it, but batches may go to any thread and outlive it. The observer must outlive it.
class BatchLoader {
 public:
  BatchLoader(const BatchLoaderOptions& options, Observer& observer);
  ~BatchLoader();

  const std::vector<ClassLabel>& classes() const;
  std::int64_t batches_per_epoch() const;

  // Batches are a pure function of the options and `epoch`.
  void start_epoch(int epoch);
  // Unset at the end of the epoch. Unreadable files leave a batch short.
  std::optional<LoadedBatch> next();

  LoaderReport report() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace flatout

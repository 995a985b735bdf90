#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "base/context.h"
#include "comm/group.h"
#include "data/samples.h"
#include "data/survey.h"
#include "flatout/data.h"
#include "image/image_device.h"
#include "image/image_size.h"
#include "image/preprocessing.h"

namespace flatout::inline data {

// What the rest of a job leaves to its caches.
struct CacheRoom {
  std::int64_t bytes = INT64_MAX;
  int sharers = 1;  // ranks among which --cache is divided
  std::int64_t device_bytes = 0;
};

// Replaces presets, and each "auto" that can change results, by explicit values, which the run's
// configuration records, and tells the observer. Resolved options resolve to themselves.
void resolve_loading(DataOptions& data, AugmentOptions& augment, const Samples& train,
                     const ImageSurvey& survey, const Preprocessing& preprocessing, Context context,
                     const CacheRoom& room = {});

// Every `size`th place of an epoch, for processes that load apart and have no Group.
struct Shard {
  int rank = 0;
  int size = 1;
  bool even = false;  // the epoch wraps round until all have as many

  std::int64_t count(std::int64_t samples) const {
    return divide_up(samples - (even ? 0 : rank), size);
  }
};

struct LoaderOptions {
  Preprocessing preprocessing;
  int batch_size = 1;
  DataOptions data;
  // Set (and resolved) for training: shuffled and augmented. Unset: in order, by the exact path.
  std::optional<AugmentOptions> augment;
  std::uint64_t seed = 0;
  int epochs = 1;  // how many passes are planned; a single pass needs no cache
  CacheRoom room;
  // Its ranks divide each batch of `batch_size`, and take their batches in step.
  Group* group = &alone();
  // Set if the device may take over some images.
  std::function<std::unique_ptr<ImageDevice>(const DeviceImageOptions&)> open_images;
  Shard shard;
  bool needs_every_class = false;  // stop if none of a class's samples can be read
};

// Decides, after resolve_loading, what such a device does. It may measure for a second.
void resolve_device_loading(LoaderOptions& options, const Samples& train, const ImageSurvey& survey,
                            Context context);

// Valid until the next call on its loader. The first `size` rows of each array count.
struct Batch {
  // Short at an epoch's end and where files were skipped; 0 only if other ranks have some.
  int size = 0;
  const std::uint8_t* pixels = nullptr;  // NHWC; a clip has all its frames in a row
  const std::int32_t* labels = nullptr;
  // With mixup or cutmix: the label mixed in and its share. Otherwise `labels` and zeros.
  const std::int32_t* other_labels = nullptr;
  const float* other_shares = nullptr;
  const std::int64_t* samples = nullptr;  // each row's index in the Samples
  std::span<const int> rank_sizes;        // with several ranks, each one's `size`
  // Rows that are not in `pixels`, but have to be drawn by `images`.
  std::span<const DeviceImage> deferred;
  ImageDevice* images = nullptr;
  // With several labels a sample: [size][classes], from 0 to 1 and already mixed.
  const float* marks = nullptr;

  int whole_size() const {
    return rank_sizes.empty() ? size : std::accumulate(rank_sizes.begin(), rank_sizes.end(), 0);
  }
};

// Fills a ring of batches on the pool's spare time. Batches are a pure function of the options
// and the epoch, whatever the number of threads.
class Loader {
 public:
  Loader(Samples samples, LoaderOptions options, Context context);
  ~Loader();

  std::int64_t batches_per_epoch() const;
  void start_epoch(int epoch, std::int64_t first_batch = 0);
  // Between epochs, changes the size of training batches. The host's cache stays,
  // with its images shrunk for the size in the options, so that should be the largest.
  void set_size(ImageSize size);
  // The number within its epoch of the next batch. One without a readable image is passed over.
  std::int64_t batches_done() const;
  // Null at the end of the epoch. Helps to load while it waits, and rethrows a worker's failure.
  const Batch* next();
  // Takes the last batch's pixels out of the ring, for as long as they are held.
  std::shared_ptr<std::uint8_t> keep_pixels();

  // Total time spent inside next().
  double seconds_waited() const;
  // Each once, however many epochs have passed.
  std::vector<SkippedFile> skipped() const;

 private:
  class Ring;
  std::unique_ptr<Ring> ring_;
};

}  // namespace flatout::inline data

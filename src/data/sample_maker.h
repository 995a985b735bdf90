#pragma once

#include <atomic>

#include "base/random.h"
#include "data/cache.h"
#include "data/frame_reader.h"
#include "data/loading_plan.h"
#include "image/decoder.h"
#include "image/resizer.h"

namespace flatout::inline data {

// Turns records into a network's input. Each thread has its own. The frames of a clip lie one below
// the other, in a canvas and in a record of pixels.
class SampleMaker {
 public:
  // `cache` is null if the plan has none.
  SampleMaker(const LoadingPlan& plan, Cache* cache)
      : plan_(plan), cache_(cache), decoder_(plan.preprocessing.pixels) {}

  // For a record from the source, which is also offered to the cache. Throws BadImage.
  void make_and_cache(std::int64_t sample, Record record, Random& random, const Canvas& out);
  void make_from_cache(const Record& record, Random& random, const Canvas& out);
  // Does only what the device cannot, if the plan gives it this sample. The result points into
  // `record` or into this maker.
  std::optional<DeviceImage> defer(std::int64_t sample, Record record, bool cached, Random& random);
  void make(const Record& record, Random& random, const Canvas& out);

  // After each sample, so that the memory of a large one goes to the next thread.
  void close();

  // Any thread may ask.
  bool has_dropped_bands() const { return has_dropped_bands_; }

 private:
  void open(const Record& record);
  Record shrunken(const Record& record);
  Framing draw_framing(Random& random);
  void make_image(Random& random, const Canvas& out);
  void make_clip(const Record& record, Random& random, const Canvas& out);
  Record shrunken_clip(const Record& record);
  FrameReader::Request frames_at(std::function<ImageSize(ImageSize)> size_for) const;

  const LoadingPlan& plan_;
  Cache* cache_;
  Decoder decoder_;
  Resizer resizer_;
  FrameReader frames_;
  Buffer shrunken_;
  Buffer scratch_;
  std::atomic<bool> has_dropped_bands_ = false;
};

}  // namespace flatout::inline data

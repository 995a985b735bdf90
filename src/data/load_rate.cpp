#include "data/load_rate.h"

#include <limits>

#include "data/loading_plan.h"
#include "flatout/stopwatch.h"

namespace flatout::inline data {

double measure_load_rate(const Samples& samples, LoaderOptions options, std::int64_t batches,
                         Context context) {
  // Enough to touch the memory of every slot.
  constexpr std::int64_t kWarmUpBatches = 4;
  options.epochs = std::numeric_limits<int>::max();
  const bool cached = make_loading_plan(options, samples).cache_form != CacheForm::none;
  Loader loader(samples, options, context);
  int epoch = 0;
  Stopwatch pace;
  // Starting an epoch empties the ring, so nothing loaded before the clock starts is counted.
  const auto load = [&](std::int64_t count, const char* activity) {
    std::int64_t images = 0;
    loader.start_epoch(epoch++);
    for (std::int64_t done = 0; done < count;) {
      const Batch* batch = loader.next();
      if (batch == nullptr) {
        loader.start_epoch(epoch++);
        continue;
      }
      ++done;
      images += batch->whole_size();
      if (pace.every(0.2)) {
        context.observer.progress(
            {.activity = activity, .done = images, .total = count * options.batch_size});
      }
    }
    return images;
  };
  load(cached ? loader.batches_per_epoch() : kWarmUpBatches, "warming up");
  const Stopwatch clock;
  const std::int64_t images = load(batches, "loading");
  return static_cast<double>(images) / clock.seconds();
}

}  // namespace flatout::inline data

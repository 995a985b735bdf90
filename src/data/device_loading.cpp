#include <cmath>

#include "base/error.h"
#include "data/load_rate.h"
#include "data/loading_plan.h"
#include "data/source.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

// The share at which the device and the CPU's decoders finish together.
double measure_device_share(LoaderOptions options, const Samples& train, ThreadPool& pool) {
  constexpr std::int64_t kBatches = 6;
  constexpr double kSteps = 20;
  Observer quiet;
  options.batch_size = std::max(1, options.batch_size / options.group->size());
  options.group = &alone();
  options.data = {.cache = "off", .max_skipped = 1};
  // Few enough that all are in the system's cache after the first try.
  std::vector<std::uint32_t> some(std::min(train.size(), kBatches * options.batch_size));
  for (std::size_t index = 0; index < some.size(); ++index)
    some[index] = index * train.size() / some.size();
  const auto rate_at = [&](double share) {
    options.data.gpu_decode = share;
    return measure_load_rate(train.subset(some), options, kBatches, {pool, quiet});
  };
  const double on_device = rate_at(1);
  return std::round(kSteps * on_device / (on_device + rate_at(0))) / kSteps;
}

}  // namespace

void resolve_device_loading(LoaderOptions& options, const Samples& train, const ImageSurvey& survey,
                            Context context) {
  if (!options.open_images) return;
  DataOptions& data = options.data;
  LoaderOptions eager = options;
  eager.data.gpu_cache = "on";
  eager.data.gpu_decode = 1;
  const LoadingPlan possible = make_loading_plan(eager, train);

  // The survey gives only a typical size.
  constexpr double kMargin = 1.25;
  const std::int64_t each =
      train.source().is_decoded()
          ? std::int64_t{survey.median_height} * survey.median_width * (survey.grey ? 1 : 3)
          : shrunken_bytes(survey, options.preprocessing);
  const auto needed =
      static_cast<std::int64_t>(kMargin * static_cast<double>(train.size() * (each + 16)));
  if (data.gpu_cache == "auto") {
    const bool fits = options.group->any(needed > options.room.device_bytes ? 1 : 0) == 0;
    data.gpu_cache = possible.resident && fits ? "on" : "off";
  }
  options.room.device_bytes = std::min(options.room.device_bytes, needed);
  if (!data.gpu_decode) {
    data.gpu_decode = options.group->broadcast(
        possible.device_share > 0 ? measure_device_share(options, train, context.pool) : 0);
  }

  const LoadingPlan plan = make_loading_plan(options, train);
  if (plan.resident) {
    context.observer.note(fmt::format("GPU: keeps the images in {} of its memory, and crops them",
                                      format_bytes(options.room.device_bytes)));
  } else if (plan.device_share > 0) {
    context.observer.note(
        fmt::format("GPU: decodes and crops {:.0f}% of the JPEGs", 100 * plan.device_share));
  } else if (!plan.augmentation.only_moves_pixels()) {
    context.observer.note(
        "GPU: leaves the images to the CPU, as it can only crop, shift and flip them");
  }
}

}  // namespace flatout::inline data

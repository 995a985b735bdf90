#include "data/loading_plan.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/machine.h"
#include "data/presets.h"
#include "data/source.h"
#include "flatout/text.h"
#include "image/framing.h"

namespace flatout::inline data {
namespace {

void check_options(const DataOptions& data) {
  if (data.decode != "auto" && data.decode != "fast" && data.decode != "exact") {
    reject("--decode \"{}\" is unknown; choose auto, fast or exact", data.decode);
  }
  if (data.cache_form != "auto" && data.cache_form != "encoded" && data.cache_form != "pixels") {
    reject("--cache-form \"{}\" is unknown; choose auto, encoded or pixels", data.cache_form);
  }
  if (!(data.max_skipped >= 0 && data.max_skipped <= 1)) {
    reject("--max-skipped {} is not a share; give a value from 0 to 1", data.max_skipped);
  }
  if (data.gpu_cache != "auto" && data.gpu_cache != "on" && data.gpu_cache != "off") {
    reject("--gpu-cache \"{}\" is unknown; choose auto, on or off", data.gpu_cache);
  }
  if (data.gpu_decode && !(*data.gpu_decode >= 0 && *data.gpu_decode <= 1)) {
    reject("--gpu-decode {} is not a share; give a value from 0 to 1", *data.gpu_decode);
  }
}

// Returns what a user should know of the cache, if one is used.
std::string resolve_cache(DataOptions& data, const Samples& train, const ImageSurvey& survey,
                          const Preprocessing& preprocessing, const CacheRoom& room) {
  const std::int64_t limit = train.source().is_decoded() ? 0 : cache_limit(data, room);
  const int side = shrunken_side(preprocessing);
  const std::int64_t pixel_bytes = train.size() * shrunken_bytes(survey, preprocessing);
  const std::int64_t file_bytes = train.size() * survey.mean_file_bytes;
  if (data.cache_form == "auto") {
    // Pixels save decoding as well as reading, but a miss then decodes more than the crop. That
    // pays if most samples hit, or if more do than would as files.
    const bool pays = pixel_bytes <= 2 * limit || pixel_bytes <= file_bytes || train.are_clips();
    data.cache_form = limit > 0 && pays && data.decode != "exact" ? "pixels" : "encoded";
  }
  const bool pixels = data.cache_form == "pixels";
  if (limit == 0 || (train.are_clips() && !pixels)) return "";
  const std::int64_t needed = pixels ? pixel_bytes : file_bytes;
  return fmt::format("; the cache holds {} ({}{})",
                     pixels ? fmt::format("images shrunk to {} pixels", side) : "the files",
                     needed > limit ? format_bytes(limit) + " of " : "", format_bytes(needed));
}

CacheForm cache_form(const LoaderOptions& options) {
  if (options.data.cache_form == "encoded") return CacheForm::encoded;
  if (!options.augment) return CacheForm::finished;
  return options.data.cache_form == "pixels" ? CacheForm::shrunken : CacheForm::encoded;
}

}  // namespace

void resolve_loading(DataOptions& data, AugmentOptions& augment, const Samples& train,
                     const ImageSurvey& survey, const Preprocessing& preprocessing, Context context,
                     const CacheRoom& room) {
  check_options(data);
  if (augment.augment == "auto") augment.augment = choose_preset(survey, preprocessing);
  const std::string augmentation = describe(resolve_augmentation(augment, preprocessing));
  context.observer.note("Augmentation: " + augmentation +
                        resolve_cache(data, train, survey, preprocessing, room));
}

LoadingPlan make_loading_plan(const LoaderOptions& options, const Samples& samples) {
  check_options(options.data);
  check_applied_rule(samples, options.preprocessing.pixels);
  LoadingPlan plan{.preprocessing = options.preprocessing,
                   .exact = options.data.decode == "exact" ||
                            (options.data.decode == "auto" && !options.augment),
                   .cache_bytes = cache_limit(options.data, options.room),
                   .shrunken_side = shrunken_side(options.preprocessing)};
  if (std::optional<AugmentOptions> augment = options.augment) {
    plan.augmentation = resolve_augmentation(*augment, options.preprocessing);
    plan.order =
        augment->balance_classes ? SampleOrder::Kind::balanced : SampleOrder::Kind::shuffled;
  }
  if (plan.cache_bytes > 0 && options.epochs > 1 && samples.size() > 0 &&
      !samples.source().is_decoded()) {
    plan.cache_form = cache_form(options);
  }
  // Only parts of a video are read, and the system's own cache keeps those.
  if (samples.are_clips() && plan.cache_form == CacheForm::encoded)
    plan.cache_form = CacheForm::none;
  if (!samples.are_clips() && samples.size() > 0 && options.preprocessing.frames > 1)
    reject("{} is a still image, but the model takes clips; give videos, or folders of frames",
           samples.name(0));

  if (options.open_images && options.augment && !plan.exact && !samples.are_clips() &&
      plan.augmentation.only_moves_pixels()) {
    const bool has_pixels = plan.cache_form == CacheForm::shrunken || samples.source().is_decoded();
    // The device takes a source's pixels as they are.
    const bool ruled = plan.cache_form == CacheForm::shrunken ||
                       samples.source().applied_rule() != nullptr ||
                       options.preprocessing.pixels.keeps_colours();
    plan.resident = has_pixels && ruled && options.epochs > 1 && options.data.gpu_cache == "on";
    if (!has_pixels) plan.device_share = options.data.gpu_decode.value_or(0);
  }
  return plan;
}

std::int64_t cache_limit(const DataOptions& data, const CacheRoom& room) {
  // Never quite none, as the cache's form decides the pixels.
  constexpr std::int64_t kLeast = 1'000'000;
  if (data.cache == "off") return 0;
  // The rest is left to the network and to the system's own file cache.
  const std::int64_t asked = data.cache == "auto" ? machine_limits().memory_bytes / 4
                                                  : parse_byte_size(data.cache, "--cache");
  return std::min(asked / room.sharers, std::max(room.bytes, kLeast));
}

std::int64_t shrunken_bytes(const ImageSurvey& survey, const Preprocessing& preprocessing) {
  return shrunken_size({survey.median_height, survey.median_width}, shrunken_side(preprocessing))
             .area() *
         (survey.grey ? 1 : preprocessing.channels) * preprocessing.frames;
}

int shrunken_side(const Preprocessing& preprocessing) {
  return std::max(preprocessing.height, preprocessing.width) * 10 / 7;
}

}  // namespace flatout::inline data

#include <algorithm>

#include "base/error.h"
#include "base/machine.h"
#include "data/loader.h"
#include "data/loading_plan.h"
#include "data/presets.h"
#include "data/source.h"
#include "flatout/loader.h"
#include "flatout/stopwatch.h"
#include "flatout/text.h"
#include "models/input_flags.h"
#include "options/checks.h"

namespace flatout {
namespace {

const BatchLoaderOptions& checked(const BatchLoaderOptions& options) {
  check_batch_size(options.batch_size);
  if (options.rank < 0 || options.rank >= options.world_size)
    reject("rank is {} of {}; give a rank from 0 to world_size - 1", options.rank,
           options.world_size);
  return options;
}

// As torchvision's classifiers want it.
Preprocessing preprocessing_for(const BatchLoaderOptions& options, const ImageSurvey& survey) {
  Preprocessing input{.interpolation = Interpolation::bilinear,
                      .crop_fraction = 224.0 / 256,
                      .pixels = survey.rule,
                      .frames = frames_to_take(options.reading, survey)};
  if (is_tiny(survey)) {
    input.height = survey.median_height;
    input.width = survey.median_width;
    input.fit = Fit::squash;
  }
  override_input(input, options.img_size, options.fit);
  return input;
}

}  // namespace

class BatchLoader::Parts {
 public:
  // The caller's thread, which the pool counts, loads only while it waits.
  Parts(const BatchLoaderOptions& options, Observer& observer)
      : options_(checked(options)), pool_(resolve_threads(options.threads) + 1) {
    const Context context{pool_, observer};
    const TrainingData data = open_training_data({.data = options.data,
                                                  .classes = options.classes,
                                                  .splits = false,
                                                  .reading = options.reading,
                                                  .image_folder_order = true},
                                                 context);
    classes_ = data.classes;
    samples_ = options.train || data.validation.size() == 0 ? data.train : data.validation;
    const ImageSurvey survey = survey_images(data.train, context, rule_request(options.reading));
    loading_ = {
        preprocessing_for(options, survey),       options.batch_size, options.loading, std::nullopt,
        static_cast<std::uint64_t>(options.seed), INT32_MAX};
    loading_.room.sharers = options.world_size;
    loading_.shard = {options.rank, options.world_size, options.train};
    if (options.train) {
      AugmentOptions& augment = loading_.augment.emplace(options.augmentation);
      if (augment.mixup > 0.0 || augment.cutmix > 0.0)
        reject("a batch has one label for each image; apply mixup and cutmix in your own loop");
      augment.mixup = augment.cutmix = 0;
      resolve_loading(loading_.data, augment, samples_, survey, loading_.preprocessing, context,
                      loading_.room);
    }
    loader_.emplace(samples_, loading_, context);
  }

  const std::vector<ClassLabel>& classes() const { return classes_; }

  std::int64_t batches() const {
    return options_.drop_last ? loading_.shard.count(samples_.size()) / options_.batch_size
                              : loader_->batches_per_epoch();
  }

  void start_epoch(int epoch) {
    if (epoch < 0) reject("the epoch is {}; count from 0", epoch);
    loader_->start_epoch(epoch);
    ++epochs_;
    since_batch_.restart();
    running_ = true;
  }

  std::optional<LoadedBatch> next() {
    const Batch* batch =
        running_ && loader_->batches_done() < batches() ? loader_->next() : nullptr;
    if (running_) seconds_ += since_batch_.seconds();
    since_batch_.restart();
    running_ = batch != nullptr;
    if (batch == nullptr) return std::nullopt;
    images_ += batch->size;
    const std::size_t marks = batch->marks != nullptr ? batch->size * classes_.size() : 0;
    return LoadedBatch{loader_->keep_pixels(),        loading_.preprocessing.height,
                       loading_.preprocessing.width,  {batch->labels, batch->labels + batch->size},
                       loading_.preprocessing.frames, {batch->marks, batch->marks + marks}};
  }

  LoaderReport report() const {
    const double waited = loader_->seconds_waited();
    return {images_, seconds_, waited, advice(waited > 0.1 * seconds_), loader_->skipped()};
  }

 private:
  std::string advice(bool waits) const {
    if (!waits) return "Loading is not the limit; only a faster step would help.";
    if (samples_.source().is_decoded())
      return "The images need no decoding; only more threads or less augmentation would help.";
    if (loading_.data.cache == "off")
      return "Leave out cache=\"off\", so that only the first epoch decodes.";
    if (epochs_ <= 1) return "The first epoch fills the cache; ask again after the second.";
    if (samples_.are_clips()) return "Give the cache more memory, or take fewer frames.";
    const PixelRule& rule = loading_.preprocessing.pixels;
    return fmt::format(
        "Give the cache more memory, or store the images shrunken and load that file: flatout data "
        "pack {} --out images.pack --shrink {}{}",
        shell_word(options_.data), shrunken_side(loading_.preprocessing),
        rule.is_settled() ? " " + describe(rule) : "");
  }

  BatchLoaderOptions options_;
  ThreadPool pool_;
  std::vector<ClassLabel> classes_;
  Samples samples_;
  LoaderOptions loading_;
  std::optional<Loader> loader_;
  Stopwatch since_batch_;
  bool running_ = false;
  int epochs_ = 0;
  std::int64_t images_ = 0;
  double seconds_ = 0;
};

BatchLoader::BatchLoader(const BatchLoaderOptions& options, Observer& observer)
    : parts_(std::make_unique<Parts>(options, observer)) {}
BatchLoader::~BatchLoader() = default;

const std::vector<ClassLabel>& BatchLoader::classes() const { return parts_->classes(); }
std::int64_t BatchLoader::batches_per_epoch() const { return parts_->batches(); }
void BatchLoader::start_epoch(int epoch) { parts_->start_epoch(epoch); }
std::optional<LoadedBatch> BatchLoader::next() { return parts_->next(); }
LoaderReport BatchLoader::report() const { return parts_->report(); }

}  // namespace flatout

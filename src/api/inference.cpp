#include "flatout/inference.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "base/stopwatch.h"
#include "data/sources/memory.h"
#include "models/open_model.h"
#include "train/fastest_form.h"
#include "train/headline.h"
#include "train/lineage.h"
#include "train/settings.h"
#include "train/starting_model.h"

namespace flatout {
namespace {

Model open_for_inference(const InferenceOptions& options, Observer& observer) {
  check_batch_size(options.batch_size);
  Model model = open_model(options.model, observer, {options.preprocessing});
  override_input(model.spec.preprocessing, options.img_size, options.fit,
                 options.preprocessing.crop_pct);
  PixelRule& rule = model.spec.preprocessing.pixels;
  rule = overridden(rule, pixel_flags(options.reading));
  if (!options.img_size.empty()) {
    check_weights(model, options.model + " at --img-size " + options.img_size);
  }
  if (!options.classes.empty()) {
    std::vector<ClassLabel> named = read_class_file(options.classes);
    if (named.size() != model.spec.classes.size()) {
      reject("{} names {} classes, but {} has {}; give one name a line, in output order",
             options.classes, named.size(), options.model, model.spec.classes.size());
    }
    model.spec.classes = std::move(named);
  }
  return model;
}

int batch_size_for(const InferenceOptions& options, const ModelSpec& spec, std::int64_t samples) {
  // Enough pixels to keep every core busy; more would only cost memory.
  constexpr std::int64_t kBatchPixels = 16 * 224 * 224;
  const std::int64_t pixels = std::int64_t{spec.preprocessing.height} * spec.preprocessing.width;
  const auto automatic = static_cast<int>(std::clamp<std::int64_t>(kBatchPixels / pixels, 1, 128));
  return static_cast<int>(
      std::clamp<std::int64_t>(samples, 1, options.batch_size.value_or(automatic)));
}

std::vector<Guess> best_guesses(std::span<const float> logits,
                                const std::vector<ClassLabel>& classes, int count) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min<std::ptrdiff_t>(count, std::ssize(order));
  std::partial_sort(order.begin(), end, order.end(), [&](int left, int right) {
    return logits[left] != logits[right] ? logits[left] > logits[right] : left < right;
  });
  const std::vector<double> probabilities = softmax(logits);
  std::vector<Guess> guesses;
  for (auto index = order.begin(); index != end; ++index) {
    guesses.push_back({*index, classes[*index], probabilities[*index]});
  }
  return guesses;
}

}  // namespace

Evaluation evaluate(const InferenceOptions& options, const std::string& data, Observer& observer) {
  Device device(options.compute, observer);
  Model model = open_for_inference(options, observer);
  const std::vector<ClassLabel> classes = model.spec.classes;
  std::string origin;
  Samples samples = open_evaluation_data(data, classes, device.context(), options.reading, &origin);
  samples.keep_content_keys();
  const std::optional<TrainingRecord> record = record_of_model(options.model, device.context());
  const int rows = batch_size_for(options, model.spec, samples.size());
  Classifier classifier(fastest_form(model.spec, rows, device), rows, device);
  Loader loader(samples, {model.spec.preprocessing, classifier.batch_size(), options.loading},
                device.context());
  classifier.start(std::exchange(model.weights, {}));

  const Stopwatch watch;
  Outcomes outcomes = judge_all(classifier, loader, samples, "evaluating", observer);
  const double rate = static_cast<double>(outcomes.size()) / watch.seconds();
  const auto [scores, score] =
      headline_of(std::move(outcomes),
                  {samples, classes, origin, record ? &*record : nullptr, options.score_seen});
  Evaluation result{.samples = score.samples,
                    .top1 = score.top1,
                    .top5 = scores.top5().accuracy(),
                    .images_per_second = rate,
                    .skipped = loader.skipped(),
                    .score = score};
  for (int index = 0; index < std::ssize(classes); ++index) {
    const Scores::Count& count = scores.per_class()[index];
    if (count.samples == 0) continue;
    result.per_class.push_back({index, classes[index], count.samples, count.accuracy()});
  }
  return result;
}

class Predictor::Parts {
 public:
  Parts(const InferenceOptions& options, Observer& observer)
      : options_(options),
        device_(options.compute, observer),
        model_(open_for_inference(options, observer)) {}

  const std::vector<ClassLabel>& classes() const { return model_.spec.classes; }

  // `open` takes a Context, and gives the samples.
  template <class Open>
  Predictions predict(const Open& open, int top) {
    Predictions result;
    result.skipped =
        predict_each(open, top, [&](const Prediction& one) { result.predictions.push_back(one); });
    return result;
  }

  template <class Open>
  std::vector<SkippedFile> predict_each(const Open& open, int top,
                                        const std::function<void(const Prediction&)>& take) {
    if (top < 1) reject("--top is {}; give 1 or more", top);
    const std::lock_guard lock(mutex_);
    const Context context = device_.context();
    const Samples samples = open(context);
    Classifier& classifier = classifier_for(samples.size());
    Loader loader(samples, {model_.spec.preprocessing, classifier.batch_size(), options_.loading},
                  context);
    classify_all(classifier, loader, {.activity = "predicting", .total = samples.size()},
                 context.observer,
                 [&](std::int64_t sample, int /*label*/, std::span<const float> logits) {
                   if (!all_finite(logits)) {
                     reject("{} gives NaN or infinity for {}; train it again with a lower --lr",
                            options_.model, samples.name(sample));
                   }
                   take({samples.name(sample), best_guesses(logits, classes(), top)});
                 });
    std::vector<SkippedFile> skipped = loader.skipped();
    if (std::ssize(skipped) == samples.size()) {
      reject("no image could be read ({}: {}); give files that are whole images", skipped[0].path,
             skipped[0].reason);
    }
    return skipped;
  }

  auto opener_of(const std::vector<std::string>& paths) const {
    return [&](Context context) {
      return open_unlabelled_data({paths.begin(), paths.end()}, context, options_.reading);
    };
  }

 private:
  // Kernels that suit a batch divide one image badly, so there is a program for each.
  Classifier& classifier_for(std::int64_t samples) {
    const int rows = batch_size_for(options_, model_.spec, samples);
    std::unique_ptr<Classifier>& kept = rows == 1 ? single_ : batched_;
    if (!kept || kept->batch_size() < rows) {
      kept.reset();
      // The form is chosen once, so that an image's answer does not depend on its batch.
      if (!form_) form_ = fastest_form(model_.spec, rows, device_);
      auto made = std::make_unique<Classifier>(*form_, rows, device_);
      made->start(model_.weights);
      kept = std::move(made);
    }
    return *kept;
  }

  InferenceOptions options_;
  Device device_;
  Model model_;
  std::optional<ModelSpec> form_;
  std::mutex mutex_;
  std::unique_ptr<Classifier> single_;
  std::unique_ptr<Classifier> batched_;
};

Predictor::Predictor(const InferenceOptions& options, Observer& observer)
    : parts_(std::make_unique<Parts>(options, observer)) {}
Predictor::~Predictor() = default;

const std::vector<ClassLabel>& Predictor::classes() const { return parts_->classes(); }

Predictions Predictor::predict(const std::vector<std::string>& paths, int top) {
  return parts_->predict(parts_->opener_of(paths), top);
}

std::vector<SkippedFile> Predictor::predict_each(
    const std::vector<std::string>& paths, int top,
    const std::function<void(const Prediction&)>& take) {
  return parts_->predict_each(parts_->opener_of(paths), top, take);
}

Predictions Predictor::predict(std::span<const ImageData> images, int top) {
  if (images.empty()) return {};
  return parts_->predict([&](Context /*context*/) { return samples_in_memory(images); }, top);
}

Predictions predict(const InferenceOptions& options, const std::vector<std::string>& paths, int top,
                    Observer& observer) {
  return Predictor(options, observer).predict(paths, top);
}

}  // namespace flatout

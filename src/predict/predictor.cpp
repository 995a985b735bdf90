#include "flatout/inference.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "data/sources/clips.h"
#include "data/sources/memory.h"
#include "engine/classify.h"
#include "engine/fastest_form.h"
#include "predict/inference_model.h"

namespace flatout {

class Predictor::Parts {
 public:
  Parts(const InferenceOptions& options, Observer& observer)
      : options_(options),
        device_(options.compute, observer),
        model_(open_for_inference(options, observer)) {
    options_.reading = reading_for(options.reading, model_.spec);
  }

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
    std::vector<SkippedFile> skipped;
    const Samples samples = options_.every ? stretches_of(open(context), skipped) : open(context);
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
                   Prediction prediction = task_of(model_.spec).decide(logits, model_.spec, top);
                   prediction.path = samples.name(sample);
                   if (options_.every)
                     prediction.stretch = samples.source().clips()->stretch_of(sample);
                   take(prediction);
                 });
    const std::vector<SkippedFile> unread = loader.skipped();
    if (std::ssize(unread) == samples.size()) refuse_unreadable(unread[0]);
    skipped.insert(skipped.end(), unread.begin(), unread.end());
    return skipped;
  }

  auto opener_of(const std::vector<std::string>& paths) const {
    return [&](Context context) {
      return open_unlabelled_data({paths.begin(), paths.end()}, context, options_.reading);
    };
  }

 private:
  [[noreturn]] static void refuse_unreadable(const SkippedFile& file) {
    reject("no image could be read ({}: {}); give files that are whole images", file.path,
           file.reason);
  }

  Samples stretches_of(const Samples& videos, std::vector<SkippedFile>& skipped) {
    const auto stretches = cut_into_stretches(videos.source(), *options_.every, skipped);
    for (const SkippedFile& file : skipped) {
      if (stretches->size() == 0 || options_.loading.strict)
        reject("{}: {}; give videos that are whole", file.path, file.reason);
      device_.context().observer.warning(fmt::format("skipped {}: {}", file.path, file.reason));
    }
    return {stretches, std::vector{0}};
  }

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

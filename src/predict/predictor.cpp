#include "flatout/inference.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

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
    if (!options_.needs_head)
      reject("{} was opened for its features alone; load it again to predict", options_.model);
    const Familiarity& familiarity = model_.familiarity;
    return run(open, !familiarity.empty(),
               [&](const Samples& samples, std::int64_t sample, std::span<const float> outputs) {
                 Prediction prediction =
                     task_of(model_.spec).decide(outputs.first(classes().size()), model_.spec, top);
                 prediction.path = samples.name(sample);
                 if (options_.every)
                   prediction.stretch = samples.source().clips()->stretch_of(sample);
                 if (!familiarity.empty())
                   prediction.unknown = familiarity.is_unknown(outputs.last(familiarity.width));
                 take(prediction);
               });
  }

  template <class Open>
  Embeddings embed(const Open& open) {
    Embeddings result{.width = model_.spec.feature_count()};
    if (result.width == 0)
      reject("{} does not end in a linear layer, so it has no features; use another model",
             options_.model);
    result.skipped =
        run(open, true,
            [&](const Samples& samples, std::int64_t sample, std::span<const float> outputs) {
              result.paths.push_back(samples.name(sample));
              result.features.insert(result.features.end(), outputs.end() - result.width,
                                     outputs.end());
            });
    return result;
  }

  bool takes_clips() const { return model_.spec.takes_clips(); }
  int batch_size() const { return batch_size_for(options_, model_.spec, INT32_MAX); }

  auto opener_of(const std::vector<std::string>& paths) const {
    return [&](Context context) {
      return open_unlabelled_data({paths.begin(), paths.end()}, context, options_.reading);
    };
  }

 private:
  // Calls visit(samples, sample, outputs) with the logits, and after them the features if they are
  // wanted. Returns the unreadable files.
  template <class Open, class Visit>
  std::vector<SkippedFile> run(const Open& open, bool wants_features, const Visit& visit) {
    const std::lock_guard lock(mutex_);
    if (wants_features && !std::exchange(with_features_, true)) {
      single_.reset();
      batched_.reset();
    }
    const Context context = device_.context();
    std::vector<SkippedFile> skipped;
    const Samples samples = options_.every ? stretches_of(open(context), skipped) : open(context);
    Classifier& classifier = classifier_for(samples.size());
    Loader loader(samples, {model_.spec.preprocessing, classifier.batch_size(), options_.loading},
                  context);
    classify_all(classifier, loader, {.activity = "predicting", .total = samples.size()},
                 context.observer,
                 [&](std::int64_t sample, int /*label*/, std::span<const float> outputs) {
                   if (!all_finite(outputs)) {
                     reject("{} gives NaN or infinity for {}; train it again with a lower --lr",
                            options_.model, samples.name(sample));
                   }
                   visit(samples, sample, outputs);
                 });
    const std::vector<SkippedFile> unread = loader.skipped();

    skipped.insert(skipped.end(), unread.begin(), unread.end());
    return skipped;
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
      auto made = std::make_unique<Classifier>(
          build_inference_graph(*form_, rows, device_.target(), {.with_features = with_features_}),
          device_);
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
  bool with_features_ = false;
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

Embeddings Predictor::embed(const std::vector<std::string>& paths) {
  return parts_->embed(parts_->opener_of(paths));
}

Embeddings Predictor::embed(std::span<const ImageData> images) {
  if (images.empty()) return {};
  return parts_->embed([&](Context /*context*/) { return samples_in_memory(images); });
}

bool Predictor::takes_clips() const { return parts_->takes_clips(); }
int Predictor::batch_size() const { return parts_->batch_size(); }

Predictions predict(const InferenceOptions& options, const std::vector<std::string>& paths, int top,
                    Observer& observer) {
  return Predictor(options, observer).predict(paths, top);
}

}  // namespace flatout

#include "flatout/inference.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/stopwatch.h"
#include "models/open_model.h"
#include "train/scoring.h"
#include "train/settings.h"
#include "train/starting_model.h"

namespace flatout {
namespace {

Model open_for_inference(const InferenceOptions& options, Observer& observer) {
  check_batch_size(options.batch_size);
  Model model = open_model(options.model, observer);
  override_input(model.spec.preprocessing, options.img_size, options.fit);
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

// A model and a loader, ready for one pass over some samples.
struct Pass {
  Classifier classifier;
  Loader loader;

  Pass(const InferenceOptions& options, Model model, const Samples& samples, Device& device)
      : classifier(model.spec, batch_size(options, model.spec, samples), device),
        loader(samples, {model.spec.preprocessing, classifier.batch_size(), options.loading},
               device.context()) {
    classifier.start(model.weights);
  }

  static int batch_size(const InferenceOptions& options, const ModelSpec& spec,
                        const Samples& samples) {
    // Enough pixels to keep every core busy; more would only cost memory.
    constexpr std::int64_t kBatchPixels = 16 * 224 * 224;
    const std::int64_t pixels = std::int64_t{spec.preprocessing.height} * spec.preprocessing.width;
    const auto automatic =
        static_cast<int>(std::clamp<std::int64_t>(kBatchPixels / pixels, 1, 128));
    return static_cast<int>(
        std::clamp<std::int64_t>(samples.size(), 1, options.batch_size.value_or(automatic)));
  }
};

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
  const Samples samples = open_evaluation_data(data, classes, device.context());
  Pass pass(options, std::move(model), samples, device);

  const Stopwatch watch;
  const Scores scores = score_all(pass.classifier, pass.loader,
                                  {.activity = "evaluating", .total = samples.size()}, observer);
  Evaluation result{
      .samples = scores.top1().samples,
      .top1 = scores.top1().accuracy(),
      .top5 = scores.top5().accuracy(),
      .images_per_second = static_cast<double>(scores.top1().samples) / watch.seconds(),
      .skipped = pass.loader.skipped()};
  for (int index = 0; index < std::ssize(classes); ++index) {
    const Scores::Count& count = scores.per_class()[index];
    if (count.samples == 0) continue;
    result.per_class.push_back({index, classes[index], count.samples, count.accuracy()});
  }
  return result;
}

Predictions predict(const InferenceOptions& options, const std::vector<std::string>& paths, int top,
                    Observer& observer) {
  if (top < 1) reject("--top is {}; give 1 or more", top);
  Device device(options.compute, observer);
  Model model = open_for_inference(options, observer);
  const std::vector<ClassLabel> classes = model.spec.classes;
  const Samples samples = open_unlabelled_data({paths.begin(), paths.end()}, device.context());
  Pass pass(options, std::move(model), samples, device);

  Predictions result;
  classify_all(
      pass.classifier, pass.loader, {.activity = "predicting", .total = samples.size()}, observer,
      [&](std::int64_t sample, int /*label*/, std::span<const float> logits) {
        if (!all_finite(logits)) {
          reject("{} gives NaN or infinity for {}; train it again with a lower --lr", options.model,
                 samples.name(sample));
        }
        result.predictions.push_back({samples.name(sample), best_guesses(logits, classes, top)});
      });
  result.skipped = pass.loader.skipped();
  if (result.predictions.empty() && !result.skipped.empty()) {
    reject("no image could be read ({}: {}); give files that are whole images",
           result.skipped[0].path, result.skipped[0].reason);
  }
  return result;
}

}  // namespace flatout

#include <algorithm>

#include "base/error.h"
#include "base/stopwatch.h"
#include "data/output_path.h"
#include "data/sample_order.h"
#include "deploy/quantizer.h"
#include "flatout/deploy.h"
#include "models/model_file.h"
#include "models/open_model.h"
#include "profile/step_timing.h"
#include "train/scoring.h"

namespace flatout {
namespace {

constexpr int kBatch = 16;

void check_options(const QuantizeOptions& options) {
  if (options.bits != 8 && options.bits != 4) reject("--bits is {}; use 8 or 4", options.bits);
  if (options.calibration_images < 1 || options.calibration_images > 10'000)
    reject("--calibration-images is {}; give 1 to 10000", options.calibration_images);
}

struct Images {
  Samples calibration;
  Samples scored;
  bool labelled = true;
};

Images open_images(const QuantizeOptions& options, const ModelSpec& spec, Context context) {
  constexpr std::int64_t kMostScored = 1000;
  Images images;
  Samples all;
  try {
    Observer quiet;
    all = open_evaluation_data(options.data, spec.classes, {context.pool, quiet});
  } catch (const InputError&) {
    all = open_unlabelled_data({options.data}, context);
    images.labelled = false;
  }
  const Permutation order(all.size(), Random("calibration", {}));
  const auto some = [&](std::int64_t first, std::int64_t most) {
    std::vector<std::uint32_t> chosen;
    for (std::int64_t place = first; place < std::min(all.size(), first + most); ++place)
      chosen.push_back(static_cast<std::uint32_t>(order(place)));
    return all.subset(chosen);
  };
  if (!options.val.empty()) {
    return {some(0, options.calibration_images),
            open_evaluation_data(options.val, spec.classes, context)};
  }
  if (all.size() < 2)
    reject("{} has one image, but another is needed to check the result; add some, or give --val",
           options.data);
  images.calibration = some(0, std::min<std::int64_t>(options.calibration_images, all.size() / 2));
  images.scored = some(images.calibration.size(), kMostScored);
  return images;
}

// A model, ready to be scored and timed.
class Contender {
 public:
  Contender(const Model& model, Device& device)
      : input_(model.spec.preprocessing), device_(device), classifier_(model.spec, kBatch, device) {
    classifier_.start(model.weights);
  }

  // Returns each readable image's class.
  std::vector<int> score(const Images& images, const char* activity, ModelFigures& figures,
                         std::vector<SkippedFile>& skipped) {
    Loader loader(images.scored, {input_, kBatch}, device_.context());
    Scores scores(classifier_.classes());
    std::vector<int> answers;
    classify_all(classifier_, loader, {.activity = activity, .total = images.scored.size()},
                 device_.context().observer,
                 [&](std::int64_t sample, int label, std::span<const float> logits) {
                   const Scores::Outcome outcome = Scores::judge(sample, label, logits);
                   scores.add(outcome);
                   answers.push_back(outcome.guess.predicted);
                 });
    if (answers.empty()) reject("no image could be read; `flatout data check` lists the reasons");
    if (images.labelled) figures.top1 = scores.top1().accuracy();
    skipped = loader.skipped();
    return answers;
  }

  // Keeps the better of this and any earlier turn.
  void time(ModelFigures& figures) {
    BenchInput input({}, {input_, kBatch}, classifier_.classes(), device_.context());
    const Pace pace = time_steps(device_, alone(), {0.3}, [&] {
      classifier_.logits(input.next());
      return kBatch;
    });
    figures.images_per_second = std::max(figures.images_per_second, pace.images_per_second());
  }

 private:
  Preprocessing input_;
  Device& device_;
  Classifier classifier_;
};

void warn_of_losses(const QuantizeOptions& options, const QuantizeResult& result,
                    Observer& observer) {
  const char* remedy =
      options.bits == 4 ? "try --bits 8"
                        : "calibrate on more images, like those it will meet, or keep the original";
  const double drop = result.before.top1.value_or(0) - result.after.top1.value_or(0);
  if (drop > 0.01) {
    observer.warning(fmt::format("accuracy drops by {:.1f} points; {}", 100 * drop, remedy));
  } else if (!result.after.top1 && result.agreement < 0.95) {
    observer.warning(
        fmt::format("{:.0f}% of the answers change, so accuracy may drop; measure it with --val, "
                    "and if it does, {}",
                    100 * (1 - result.agreement), remedy));
  }
  if (options.bits == 4) {
    observer.note("4 bits make the file smaller, but the model computes as before");
  } else if (result.after.images_per_second < 1.1 * result.before.images_per_second) {
    observer.warning("int8 gains no speed for this model on this device; the file is only smaller");
  }
}

}  // namespace

QuantizeResult quantize(const QuantizeOptions& options, Observer& observer) {
  check_options(options);
  check_output({options.out,
                OutputKind::quantized_model,
                "--out",
                options.force,
                {options.data, options.val},
                options.model,
                options.reading});
  Device device(options.compute, observer);
  const Model model = open_model(options.model, observer);
  if (model.spec.quantization.bits != 0)
    reject("{} is quantized already; give the model that it was made from", options.model);
  const Images images = open_images(options, model.spec, device.context());
  const HeldImages held(images.calibration, model.spec.preprocessing, device.context());
  observer.note(fmt::format("Calibrating on {} images, and scoring {} others", held.size(),
                            images.scored.size()));
  // Errors are measured against fp32, and speed against the device's best.
  const std::string precision = device.options().precision;
  device.use_precision("fp32");
  const QuantizedModel rounded = quantize_model(model, options.bits, held, device);
  device.use_precision(precision);

  QuantizeResult result{.spared_layers = rounded.spared};
  Contender before(model, device);
  Contender after(rounded.model, device);
  const std::vector<int> wanted =
      before.score(images, "scoring the original", result.before, result.skipped);
  const std::vector<int> found =
      after.score(images, "scoring the result", result.after, result.skipped);
  result.skipped.insert(result.skipped.end(), held.skipped().begin(), held.skipped().end());
  result.samples = std::ssize(found);
  for (std::size_t index = 0; index < std::min(found.size(), wanted.size()); ++index)
    result.agreement += found[index] == wanted[index] ? 1 : 0;
  result.agreement /= static_cast<double>(result.samples);
  for (int turn = 0; turn < 2; ++turn) {
    before.time(result.before);
    after.time(result.after);
  }
  write_model_file(link_target(options.out), rounded.model, rounded.coded);
  result.after.bytes = static_cast<std::int64_t>(std::filesystem::file_size(options.out));
  for (const auto& [name, tensor] : model.weights)
    result.before.bytes += 4 * std::ssize(tensor.values);
  warn_of_losses(options, result, observer);
  return result;
}

}  // namespace flatout

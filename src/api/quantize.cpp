#include <algorithm>

#include "base/error.h"
#include "data/class_table.h"
#include "data/content.h"
#include "data/output_path.h"
#include "data/sample_order.h"
#include "engine/classify.h"
#include "engine/fastest_form.h"
#include "flatout/deploy.h"
#include "model_io/open_model.h"
#include "models/model_file.h"
#include "predict/inference_model.h"
#include "profile/step_timing.h"
#include "quantize/quantizer.h"
#include "run/lineage.h"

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
  std::string origin;
  std::optional<TrainingRecord> record;
  std::int64_t passed_over = 0;  // that the model was trained on, and that are not among `scored`
};

// Samples in a fixed random order, apart by whether the model was trained on them.
struct Draw {
  std::vector<std::uint32_t> seen;
  std::vector<std::uint32_t> unseen;
};

Draw draw(const Samples& all, const TrainingRecord* record, std::int64_t wanted_unseen,
          Context context) {
  const Permutation order(all.size(), Random("calibration", {}));
  const std::int64_t end = std::min(all.size(), kMostReadUpFront);
  Draw drawn;
  for (std::int64_t place = 0; place < end && std::ssize(drawn.unseen) < wanted_unseen;) {
    std::vector<std::uint32_t> some;
    while (place < end && std::ssize(some) < wanted_unseen)
      some.push_back(static_cast<std::uint32_t>(order(place++)));
    const auto keys =
        record != nullptr ? content_keys(all.subset(some), context) : std::vector<std::uint64_t>();
    for (std::size_t index = 0; index < some.size(); ++index) {
      (record != nullptr && record->has_trained_on(keys[index]) ? drawn.seen : drawn.unseen)
          .push_back(some[index]);
    }
  }
  return drawn;
}

// Moves up to `count` from the front of `from` to the end of `to`.
void take(std::vector<std::uint32_t>& from, std::int64_t count, std::vector<std::uint32_t>& to) {
  const auto end = from.begin() + std::min<std::int64_t>(count, std::ssize(from));
  to.insert(to.end(), from.begin(), end);
  from.erase(from.begin(), end);
}

Images open_images(const QuantizeOptions& options, const Model& model, Context context) {
  constexpr std::int64_t kMostScored = 1000;
  const ReadOptions reading = reading_for(options.reading, model.spec);
  const auto open_labelled = [&](const std::string& data, Context heard, std::string& origin) {
    const std::vector<ClassLabel>& classes = model.spec.classes;
    Samples samples = open_evaluation_data(data, classes, heard, reading, &origin);
    if (model.has_unnamed_classes) require_known_order(samples, classes.size(), options.model);
    return samples;
  };
  Images images{.record = record_of_model(options.model, context)};
  Samples all;
  try {
    Observer quiet;
    all = open_labelled(options.data, {context.pool, quiet}, images.origin);
  } catch (const InputError&) {
    all = open_unlabelled_data({options.data}, context, reading);
    images.labelled = false;
  }
  if (!options.val.empty()) {
    images.calibration = all.subset(draw(all, nullptr, options.calibration_images, context).unseen);
    images.scored = open_labelled(options.val, context, images.origin);
    images.labelled = true;
    return images;
  }
  if (all.size() < 2)
    reject("{} has one image, but another is needed to check the result; add some, or give --val",
           options.data);
  // What the model was trained on is as good as any to calibrate on, and no good to score.
  const bool sorts = images.record && images.labelled && !options.score_seen;
  Draw drawn = draw(all, sorts ? &*images.record : nullptr,
                    options.calibration_images + kMostScored, context);
  const std::int64_t seen = std::ssize(drawn.seen);
  const std::int64_t wanted = std::min<std::int64_t>(options.calibration_images, all.size() / 2);
  std::vector<std::uint32_t> calibration;
  take(drawn.seen, drawn.unseen.empty() ? wanted : options.calibration_images, calibration);
  take(drawn.unseen,
       std::clamp<std::int64_t>(wanted - std::ssize(calibration), 0, std::ssize(drawn.unseen) / 2),
       calibration);
  if (!drawn.unseen.empty()) images.passed_over = seen;
  std::vector<std::uint32_t> scored;
  take(drawn.unseen.empty() ? drawn.seen : drawn.unseen, kMostScored, scored);
  images.calibration = all.subset(calibration);
  images.scored = all.subset(scored);
  return images;
}

using Answer = std::pair<int, std::vector<bool>>;

// A model, ready to be scored and timed.
class Contender {
 public:
  Contender(const Model& model, Device& device)
      : spec_(model.spec),
        device_(device),
        batch_(std::max(1, kBatch / spec_.preprocessing.frames)),
        classifier_(fastest_form(model.spec, batch_, device), batch_, device) {
    classifier_.start(model.weights);
  }

  // Returns each readable image's class, or its labels.
  std::vector<Answer> score(const Images& images, bool score_seen, const char* activity,
                            ModelFigures& figures, std::vector<SkippedFile>& skipped) {
    Samples samples = images.scored;
    samples.keep_content_keys();
    Loader loader(samples, {spec_.preprocessing, batch_}, device_.context());
    const Outcomes outcomes =
        judge_all(spec_, classifier_, loader, samples, activity, device_.context().observer);
    if (images.labelled) {
      Score& score = figures.score.emplace(
          task_of(spec_)
              .summarize(outcomes, {samples, spec_.classes, images.origin,
                                    images.record ? &*images.record : nullptr, score_seen})
              .score);
      if (score.seen_in_training) *score.seen_in_training += images.passed_over;
      if (!score.multi_label) figures.top1 = score.top1;
    }
    skipped = loader.skipped();
    std::vector<Answer> answers;
    for (const Scores::Outcome& outcome : outcomes) {
      Answer& answer = answers.emplace_back(outcome.guess.predicted, std::vector<bool>());
      for (const LabelCall& call : outcome.calls) answer.second.push_back(call.is_chosen);
    }
    return answers;
  }

  // Keeps the better of this and any earlier turn.
  void time(ModelFigures& figures) {
    BenchInput input({}, {spec_.preprocessing, batch_}, classifier_.classes(), device_.context());
    const Pace pace = time_steps(device_, alone(), {0.3}, [&] {
      classifier_.logits(input.next());
      return batch_;
    });
    figures.images_per_second = std::max(figures.images_per_second, pace.images_per_second());
  }

 private:
  const ModelSpec& spec_;
  Device& device_;
  int batch_;
  Classifier classifier_;
};

void warn_of_losses(const QuantizeOptions& options, const QuantizeResult& result,
                    Observer& observer) {
  const char* remedy = options.bits == 4 ? "try --bits 8"
                                         : "raise --calibration-images, calibrate on images like "
                                           "those it will meet, or keep the original";
  const double drop =
      result.after.score ? result.before.score->headline() - result.after.score->headline() : 0;
  if (drop > 0.01) {
    const bool is_rough = result.samples < 100;
    observer.warning(fmt::format(
        "accuracy drops by {:.1f} points; {}{}", 100 * drop,
        is_rough ? fmt::format("but one of these {} images is {:.1f} points, so measure on more "
                               "with --val. If the drop stays, ",
                               result.samples, 100.0 / static_cast<double>(result.samples))
                 : "",
        remedy));
  } else if (!result.after.score && result.agreement < 0.95) {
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
  Model model = open_model(options.model, observer, {options.preprocessing});
  PixelRule& rule = model.spec.preprocessing.pixels;
  rule = overridden(rule, pixel_flags(options.reading));
  if (model.spec.quantization.bits != 0)
    reject("{} is quantized already; give the model that it was made from", options.model);
  const Images images = open_images(options, model, device.context());
  const CalibrationImages held(images.calibration, model.spec.preprocessing, device.context());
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
  const std::vector<Answer> wanted = before.score(
      images, options.score_seen, "scoring the original", result.before, result.skipped);
  const std::vector<Answer> found =
      after.score(images, options.score_seen, "scoring the result", result.after, result.skipped);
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

#include "inspect/nearest_images.h"

#include "base/error.h"
#include "data/class_table.h"
#include "data/content.h"
#include "data/dataset.h"
#include "features/extractor.h"
#include "features/head.h"
#include "predict/inference_model.h"
#include "profile/scratch_folder.h"
#include "run/lineage.h"
#include "run/run_folder.h"

namespace flatout::inline inspect {
namespace {

namespace fs = std::filesystem;

// Empty if the model lies in no run folder.
fs::path run_of(const std::string& model) {
  std::error_code absent;
  const fs::path path = fs::canonical(model, absent);
  const fs::path folder = fs::is_directory(path, absent) ? path : path.parent_path();
  return !path.empty() && fs::exists(folder / kRecordName, absent) ? folder : fs::path();
}

Samples open_training_part(const TrainOptions& training, const ModelSpec& spec, Context context) {
  Opening opening{.context = context, .reading = reading_for(training.reading, spec)};
  for (const ClassLabel& known : spec.classes) opening.known_classes.insert({known.id, known.name});
  Samples samples = label_samples(open_dataset(training.data, opening).train, spec.classes,
                                  spec.is_multi_label(), training.data, "the model");
  samples.keep_content_keys();
  return samples;
}

std::vector<std::vector<NearImage>> search(const ExplainOptions& options,
                                           const TrainOptions& training, Model model,
                                           const Samples& samples, Device& device) {
  // A run in stages has stored them all. Any other would take as long as an epoch.
  constexpr std::int64_t kMostComputed = 1000;
  const Context context = device.context();
  Observer quiet;
  const Samples known = open_training_part(training, model.spec, {context.pool, quiet});
  const ScratchFolder scratch({.data = training.data, .out = options.out});
  const fs::path run = run_of(options.inference.model);
  model.spec.quantization = {};
  Extractor extractor(model,
                      {.folder = scratch.path(),
                       .inherited = run.empty() ? run : run / kFeaturesName,
                       .loading = {.max_skipped = 1}},
                      device);
  const std::optional<TrainingRecord> record =
      options.data.empty() ? record_of_model(options.inference.model, context) : std::nullopt;
  Rows trained;
  const std::vector<std::uint64_t> keys = known.size() <= kMostReadUpFront && record
                                              ? content_keys(known, context)
                                              : std::vector<std::uint64_t>();
  for (std::uint32_t sample = 0; sample < known.size(); ++sample) {
    if (keys.empty() || record->has_trained_on(keys[sample])) trained.push_back(sample);
  }
  if (trained.empty()) reject("{} no longer has them", training.data);
  const Extractor::Result candidates = extractor.extract(
      known.subset(trained),
      {"features of the training images", true, [&](std::int64_t /*done*/, std::int64_t /*total*/) {
         return extractor.images_computed() < kMostComputed;
       }});
  if (!candidates.is_whole)
    context.observer.note(
        fmt::format("The nearest images are sought among {} of the {} training images",
                    candidates.table.rows.size(), trained.size()));
  const FeatureTable queries = extractor.extract(samples, {"features"}).table;
  const std::vector<Neighbours> found =
      nearest_neighbours(rows_of({&queries}), rows_of({&candidates.table}), context);

  std::vector<std::vector<NearImage>> nearest(samples.size());
  for (const std::uint32_t query : queries.all()) {
    for (const auto [distance, place] : std::span(found[query]).first(options.nearest)) {
      if (std::isfinite(distance))
        nearest[queries.rows[query].sample].push_back(
            {{candidates.table.samples, candidates.table.rows[place]}, 1 - distance});
    }
  }
  return nearest;
}

}  // namespace

TrainOptions training_of(const ExplainOptions& options) {
  if (!options.data.empty()) return {.data = options.data, .reading = options.inference.reading};
  const fs::path run = run_of(options.inference.model);
  std::error_code absent;
  return !run.empty() && fs::exists(run / "config.toml", absent) ? options_to_resume(run)
                                                                 : TrainOptions();
}

std::vector<std::vector<NearImage>> nearest_training_images(const ExplainOptions& options,
                                                            const Model& model,
                                                            const Samples& samples,
                                                            Device& device) {
  const TrainOptions training = training_of(options);
  try {
    if (options.nearest > 0 && !training.data.empty()) {
      if (!feature_layer(model.spec))
        reject("the head of {} is not one linear layer on a list of features",
               options.inference.model);
      return search(options, training, model, samples, device);
    }
  } catch (const InputError& error) {
    if (!options.data.empty()) throw;
    device.context().observer.note(
        fmt::format("The nearest training images are left out: {}", error.what()));
  }
  return std::vector<std::vector<NearImage>>(samples.size());
}

}  // namespace flatout::inline inspect

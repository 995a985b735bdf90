#include "features/model_pass.h"

#include <algorithm>

#include "data/sample_order.h"
#include "engine/classify.h"
#include "features/folds.h"

namespace flatout::inline features {
namespace {

void add_evenly_spread(const Rows& all, std::size_t most, Rows& chosen) {
  const std::size_t count = std::min(all.size(), most);
  for (std::size_t place = 0; place < count; ++place)
    chosen.push_back(all[place * all.size() / count]);
}

// Passes progress on, but no word of bad files, which training has named already.
class ProgressOnly final : public Observer {
 public:
  explicit ProgressOnly(Observer& observer) : observer_(observer) {}
  void progress(const Progress& progress) override { observer_.progress(progress); }
  bool stop_requested() override { return false; }

 private:
  Observer& observer_;
};

ModelPass pass_over(const Model& model, const Samples& samples, Device& device) {
  const ModelSpec& spec = model.spec;
  const auto classes = static_cast<int>(spec.classes.size());
  ModelPass pass{{classes}, {can_learn_familiarity(spec) ? spec.feature_count() : 0}};
  if (samples.size() == 0) return pass;
  const bool is_small = spec.input_size().area() <= 64 * 64;
  const int rows =
      std::max(1, (device.backend().is_host() && !is_small ? 4 : 32) / spec.preprocessing.frames);
  Classifier classifier(build_inference_graph(spec, rows, device.target(),
                                              {.with_features = pass.features.width > 0}),
                        device);
  classifier.start(model.weights);
  ProgressOnly observer(device.context().observer);
  Loader loader(samples, {spec.preprocessing, rows, {.cache = "off", .max_skipped = 1}},
                {device.context().pool, observer});
  classify_all(classifier, loader, {.activity = "calibrating", .total = samples.size()}, observer,
               [&](std::int64_t sample, int label, std::span<const float> outputs) {
                 if (!all_finite(outputs)) return;
                 pass.trial.labels.push_back(label);
                 samples.append_marks(sample, pass.trial.marks);
                 pass.trial.scores.insert(pass.trial.scores.end(), outputs.begin(),
                                          outputs.begin() + classes);
                 pass.features.add(row_of(samples, static_cast<std::uint32_t>(sample)),
                                   outputs.subspan(classes));
               });
  return pass;
}

}  // namespace

ModelPass pass_over_each_class(const Model& model, const Samples& samples, Device& device) {
  constexpr std::size_t kEnough = 400;
  constexpr std::size_t kFewestOfAClass = 8;
  Rows chosen;
  for (const Rows& members : samples_by_class(samples))
    add_evenly_spread(members, std::max(kFewestOfAClass, kEnough / model.spec.classes.size()),
                      chosen);
  return pass_over(model, samples.subset(std::move(chosen)), device);
}

ModelPass pass_over_some(const Model& model, const Samples& samples, Device& device) {
  constexpr std::size_t kEnough = 2000;
  Rows all(samples.size());
  std::iota(all.begin(), all.end(), 0);
  Rows chosen;
  add_evenly_spread(all, kEnough, chosen);
  return pass_over(model, samples.subset(std::move(chosen)), device);
}

}  // namespace flatout::inline features

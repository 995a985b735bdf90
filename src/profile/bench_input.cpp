#include "profile/bench_input.h"

#include <limits>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "data/rank_share.h"
#include "model_io/foreign_head.h"
#include "model_io/open_model.h"
#include "models/input_flags.h"
#include "train/starting_model.h"

namespace flatout::inline profile {

BenchData open_bench_data(const std::string& path, Context context) {
  if (path.empty()) return {};
  const TrainingData data = open_training_data({.data = path, .val_split = 0}, context);
  // Which bands are shown makes no difference to the speed.
  return {data.train, data.classes, survey_images(data.train, context, {{.legacy = true}})};
}

Model model_to_measure(const std::string& name, const std::string& img_size, const BenchData& data,
                       Observer& observer) {
  Model model;
  if (const ArchitecturePtr network = open_network(name); !network) {
    model = open_model(name, observer, {.img_size = img_size, .head_optional = true});
    if (lacks_head(model)) observer.note(name + " has no head, so it is measured with a new one");
  } else if (data.real()) {
    model.spec = {network, preprocessing_from_data(*network, data.survey), data.classes};
  } else {
    const bool small = network->photo_size < imagenet_preprocessing().height;
    const ImageSurvey mnist{
        .median_height = 28, .median_width = 28, .grey = true, .mean = {0.5F}, .deviation = {0.3F}};
    const ImageSurvey imagenet{.median_height = 375,
                               .median_width = 500,
                               .mean = {0.45F, 0.45F, 0.45F},
                               .deviation = {0.23F, 0.23F, 0.23F}};
    model.spec = {network, preprocessing_from_data(*network, small ? mnist : imagenet),
                  numbered_classes(network->classes.value_or(small ? 10 : 1000))};
  }
  if (data.real()) {
    model.spec.preprocessing.pixels = data.survey.rule;
    // The data's labels are not the model's, and its loss takes no time to speak of.
    model.spec.thresholds.clear();
  }
  override_input(model.spec.preprocessing, img_size, "");
  return model;
}

BenchInput::BenchInput(const BenchData& data, LoaderOptions options, int classes, Context context) {
  if (data.real()) {
    options.epochs = std::numeric_limits<int>::max();
    loader_.emplace(data.samples, options, context);
    loader_->start_epoch(epoch_);
    return;
  }
  const Preprocessing& input = options.preprocessing;
  const RankShare share(options.batch_size, options.batch_size, *options.group);
  const std::size_t rows = share.rows();
  sizes_ = options.group->gather(static_cast<int>(rows));
  pixels_.resize(rows * input.sample_shape().bytes());
  labels_.resize(rows);
  shares_.resize(rows);
  Random random("bench", {});
  for (std::uint8_t& pixel : pixels_) pixel = static_cast<std::uint8_t>(random.bits());
  for (std::int32_t& label : labels_) label = static_cast<std::int32_t>(random.below(classes));
  synthetic_ = {static_cast<int>(rows), pixels_.data(), labels_.data(), labels_.data(),
                shares_.data(),         nullptr,        sizes_};
  marks_.resize(rows * classes);
  synthetic_.marks = marks_.data();
}

const Batch& BenchInput::next() {
  if (!loader_) {
    // They stay on the device, as a peer's synthetic input does.
    if (std::exchange(written_, true)) synthetic_.pixels = nullptr;
    return synthetic_;
  }
  if (const Batch* batch = loader_->next()) return *batch;
  loader_->start_epoch(++epoch_);
  if (const Batch* batch = loader_->next()) return *batch;
  reject("no image could be read; `flatout data check` lists the reasons");
}

}  // namespace flatout::inline profile

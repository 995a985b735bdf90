#include "train/starting_model.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "data/presets.h"
#include "image/image_size.h"
#include "model_io/open_model.h"
#include "models/input_flags.h"
#include "models/known_classes.h"
#include "models/positions.h"
#include "models/transplant.h"
#include "tasks/label_metrics.h"

namespace flatout::inline training {
namespace {

constexpr const char* kDefaultForPhotos = "resnet18";

// A norm over the hidden layer has one value for each image, so it needs batches of some size.
const char* default_for_tiny_images(const TrainOptions& options, std::int64_t samples) {
  constexpr std::int64_t kManyImages = 2000;
  constexpr int kLeastRows = 32;
  const int rows = options.batch_size.value_or(INT32_MAX) / std::max(1, options.distribution.ranks);
  const bool has_rows = std::min(rows, options.micro_batch.value_or(INT32_MAX)) >= kLeastRows;
  // Its gain comes from its own rate.
  const bool is_open = !options.lr && options.optimizer == "adamw";
  return samples >= kManyImages && has_rows && is_open ? "cnn_bn" : "cnn";
}

// Leaves options.pretrained a model or "no". Returns the network, or null if that model decides.
ArchitecturePtr resolve_weights(TrainOptions& options, bool tiny, std::int64_t samples,
                                Observer& observer) {
  const bool named_weights =
      options.pretrained != "auto" && options.pretrained != "yes" && options.pretrained != "no";
  ArchitecturePtr network = open_network(options.model);
  if (!options.model.empty() && !network) {
    std::error_code ignored;
    if (!is_published_name(options.model) && !std::filesystem::exists(options.model, ignored)) {
      reject("--model {} is neither a file nor a built-in network; `flatout models` lists those",
             options.model);
    }
    if (named_weights || options.pretrained == "no") {
      reject("--model {} brings its own weights; leave out --{}pretrained, or name a network",
             options.model, named_weights ? "" : "no-");
    }
    options.pretrained = std::exchange(options.model, "");
    return nullptr;
  }
  if (named_weights) return network;

  const bool unasked = options.pretrained == "auto" && !network && !tiny;
  const bool pretrained = unasked || options.pretrained == "yes";
  if (!network) {
    options.model =
        tiny && !pretrained ? default_for_tiny_images(options, samples) : kDefaultForPhotos;
    network = find_built_in(options.model);
  }
  options.pretrained = pretrained ? network->pretrained : "no";
  if (options.pretrained.empty()) {
    reject("{} has no published weights; leave out --pretrained, or give it a model file",
           options.model);
  }
  if (unasked) {
    observer.note(fmt::format(
        "These are photos, so a pretrained {} is fine-tuned (--no-pretrained trains from scratch). "
        "Training in stages, with --effort normal, often gives a better model sooner",
        options.model));
  }
  return network;
}

Model open_pretrained(const TrainOptions& options, const ModelSpec& wanted, Observer& observer) {
  const std::string& name = options.pretrained;
  try {
    return open_model(name, observer,
                      {options.preprocessing, wanted.network ? &wanted : nullptr, options.img_size,
                       /*head_optional=*/true});
  } catch (const InputError& error) {
    if (!is_published_name(name)) throw;
    reject("{}. To train without this download, use --pretrained FILE or --no-pretrained",
           error.what());
  }
}

void apply_size(const std::optional<ImageSize>& size, Preprocessing& input) {
  if (!size) return;
  input.height = size->height;
  input.width = size->width;
}

std::string fine_tune(Model& model, ModelSpec wanted, const TrainOptions& options, bool tiny,
                      Observer& observer) {
  model = open_pretrained(options, wanted, observer);
  wanted.preprocessing = model.spec.preprocessing;
  wanted.preprocessing.frames = options.reading.frames.value_or(1);
  if (options.time_head.empty())
    wanted.time_head = model.spec.takes_clips()
                           ? model.spec.time_head
                           : (wanted.network ? wanted : model.spec).network->time_head;
  if (wanted.network) apply_size(wanted.network->size, wanted.preprocessing);
  // What we save is for timm, which lacks transformers' crop and its DINOv2 head.
  if (wanted.preprocessing.fit == Fit::floored_crop) wanted.preprocessing.fit = Fit::center_crop;
  Variant variant = model.spec.network->variant;
  if (variant.pooling == Variant::Pooling::token_and_mean && wanted.classes != model.spec.classes)
    variant.pooling = Variant::Pooling::token;
  // The class token tells of a picture's main subject, and the patches of all else that is in it.
  if (wanted.is_multi_label() && model.spec.network->name.ends_with("dinov2") &&
      variant.pooling == Variant::Pooling::token &&
      (is_published_name(options.pretrained) || model.spec.classes != wanted.classes))
    variant.pooling = Variant::Pooling::token_and_mean;
  wanted.network = varied(wanted.network ? *wanted.network : *model.spec.network, variant);
  if (tiny && !options.preprocessing.crop_pct) wanted.preprocessing.fit = Fit::squash;
  override_input(wanted.preprocessing, options.img_size, options.fit,
                 options.preprocessing.crop_pct);
  const std::string source =
      options.pretrained + (options.img_size.empty() ? "" : " at --img-size " + options.img_size);
  // A published class may share its name with one of the user's, and yet mean something else.
  const bool knows_classes = !is_published_name(options.pretrained) && !model.has_unnamed_classes;
  const KnownClasses known = knows_classes ? known_classes(model) : KnownClasses();
  const std::vector<std::string> fresh = transplant(model, wanted, source);
  const bool is_last_alone = fresh == std::vector{model.spec.layers().back().name};
  if (const int kept = is_last_alone ? restore_known_classes(known, model) : 0; kept > 0) {
    return fmt::format("from {}, with what its head knew of {} of the classes", options.pretrained,
                       kept);
  }
  return fmt::format(
      "from {}{}", options.pretrained,
      fresh.empty() ? "" : fmt::format(" with a new head ({})", fmt::join(fresh, ", ")));
}

}  // namespace

Preprocessing preprocessing_from_data(const Architecture& network, const ImageSurvey& survey) {
  Preprocessing input = imagenet_preprocessing();
  input.channels = network.channels.value_or(survey.grey && !network.photo_preprocessing ? 1 : 3);
  input.mean = survey.mean;
  input.deviation = survey.deviation;
  input.mean.resize(input.channels, survey.mean[0]);
  input.deviation.resize(input.channels, survey.deviation[0]);
  const bool tiny = is_tiny(survey);
  const auto side = [&](int median) {
    return tiny
               ? static_cast<int>(round_up(std::max(median, network.least_size), network.size_step))
               : network.photo_size;
  };
  input.height = side(survey.median_height);
  input.width = side(survey.median_width);
  if (tiny) input.fit = Fit::squash;
  input.frames = frames_to_take({}, survey);
  apply_size(network.size, input);
  return input;
}

// The usual rate suits networks with batch norm. Without it a deep one falls to chance, as do
// exports that have folded it away, and layer norm protects only a little more.
void slow_the_backbone(const Network& layers, TrainOptions& options, Observer& observer) {
  constexpr int kDeep = 8;
  int depth = 0;
  bool normalises = false;
  bool attends = false;
  std::string last;
  for (const Layer& layer : layers) {
    if (layer.kind.as<BatchNormLayer>() != nullptr && !layer.name.starts_with(kTimeHeadPrefix))
      return;
    const auto* linear = layer.kind.as<LinearLayer>();
    depth += layer.kind.as<ConvLayer>() != nullptr || (linear != nullptr && linear->per_position)
                 ? 1
                 : 0;
    const bool is_norm = layer.kind.as<LayerNormLayer>() != nullptr;
    normalises = normalises || is_norm;
    attends = attends || layer.kind.as<AttentionLayer>() != nullptr;
    if ((layer.kind.facts().can_be_head || is_norm) && !layer.in_head()) last = layer.name;
  }
  const bool fine_tunes = options.pretrained != "no";
  if (depth < kDeep || (!fine_tunes && !attends) || options.lr ||
      options.lr_factor.find("backbone") != std::string::npos)
    return;
  const double factor = !fine_tunes ? 0.2 : attends ? 0.02 : normalises ? 0.1 : 0.01;
  // A layer norm's features are large, and the head's usual tenfold rate would overshoot on them.
  if (normalises && !options.head_lr_factor) options.head_lr_factor = 1;
  // A range, because an imported head may itself be named "backbone.fc".
  const std::string pick = fmt::format("..{}={}", last, factor);
  options.lr_factor = pick + (options.lr_factor.empty() ? "" : ',' + options.lr_factor);
  observer.note(fmt::format(
      "The network is deep and has no batch norm, so its backbone gets {} times the learning rate "
      "(--lr-factor {}; --lr overrides this)",
      factor, pick));
}

void settle_for_clips(TrainOptions& options, Observer& observer) {
  constexpr int kEpochsOfAHead = 30;
  if (options.freeze.empty() && options.pretrained != "no") {
    options.freeze = "backbone";
    observer.note(
        "The network stays frozen, and only its head learns (--freeze none trains all of it)");
  }
  AugmentOptions& augmentation = options.augmentation;
  if (options.freeze == "backbone" && !options.epochs) options.epochs = kEpochsOfAHead;
  if (augmentation.augment != "auto") return;
  // Frames that are the same in each epoch go through a frozen network only once.
  if (options.freeze == "backbone") augmentation.augment = "none";
  // A mirror would turn a move to the left into one to the right.
  if (!augmentation.hflip) augmentation.hflip = 0;
}

Model starting_model(TrainOptions& options, const TrainingData& data, const ImageSurvey& survey,
                     Observer& observer) {
  const bool tiny = is_tiny(survey);
  ModelSpec wanted{.network = resolve_weights(options, tiny, data.train.size(), observer),
                   .classes = data.classes};
  if (data.train.is_multi_label()) wanted.thresholds.assign(data.classes.size(), kEvenThreshold);
  if (!options.time_head.empty() && options.reading.frames.value_or(1) == 1)
    reject("--time-head is for clips; give videos, or --frames N for folders of frames");
  if (!options.time_head.empty()) wanted.time_head = time_head_named(options.time_head);
  if (wanted.network) {
    if (options.time_head.empty()) wanted.time_head = wanted.network->time_head;
    wanted.preprocessing = preprocessing_from_data(*wanted.network, survey);
    wanted.preprocessing.frames = options.reading.frames.value_or(1);
    if (options.pretrained == "no") apply_flags(options.preprocessing, wanted.preprocessing);
    override_input(wanted.preprocessing, options.img_size, options.fit,
                   options.preprocessing.crop_pct);
  }
  // A size that does not fit is no fault of the download.
  if (wanted.network && !options.img_size.empty()) wanted.forward(1, Mode::inference);
  Model model{wanted};
  const std::string origin = options.pretrained == "no"
                                 ? "from random weights"
                                 : fine_tune(model, wanted, options, tiny, observer);
  settle_positions(model);
  initialize_missing(model, static_cast<std::uint64_t>(options.seed));

  const Architecture& network = *model.spec.network;
  const Preprocessing& input = model.spec.preprocessing;
  if (network.text.empty()) options.model = network.name;
  options.img_size = to_string(model.spec.input_size());
  options.fit = input.fit == Fit::squash ? "squash" : "crop";
  if (model.spec.takes_clips()) options.time_head = time_head_name(model.spec.time_head);
  const std::string over_time =
      model.spec.takes_clips()
          ? fmt::format(" on {} frames, joined by {}", input.frames, options.time_head)
          : "";
  observer.note(
      fmt::format("Model: {} at {}{}, {}", network.name, options.img_size, over_time, origin));

  for (const std::string& warning : model.spec.forward(1, Mode::training).warnings) {
    observer.warning(warning);
  }
  return model;
}

}  // namespace flatout::inline training

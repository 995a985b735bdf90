#include "train/settings.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "data/presets.h"
#include "image/image_size.h"
#include "models/open_model.h"

namespace flatout {
namespace {

constexpr const char* kDefaultForPhotos = "resnet18";
constexpr const char* kDefaultForTinyImages = "cnn";

void check_range(const char* flag, const std::optional<double>& value, double least, double most) {
  if (value && !(*value >= least && *value <= most)) {
    reject("--{} is {}; give a number from {} to {}", flag, *value, least, most);
  }
}

// Leaves options.model a built-in name or empty, and options.pretrained a model or "no".
// Returns whether fine-tuning was our idea.
bool resolve_weights(TrainOptions& options, bool tiny) {
  const bool named_weights =
      options.pretrained != "auto" && options.pretrained != "yes" && options.pretrained != "no";
  if (!options.model.empty() && find_built_in(options.model) == nullptr) {
    std::error_code ignored;
    if (!options.model.starts_with("hf:") && !std::filesystem::exists(options.model, ignored)) {
      reject("--model {} is neither a file nor one of {}", options.model, built_in_names());
    }
    if (named_weights || options.pretrained == "no") {
      reject("--model {} brings its own weights; leave out --{}pretrained, or name a network",
             options.model, named_weights ? "" : "no-");
    }
    options.pretrained = std::exchange(options.model, "");
    return false;
  }
  if (named_weights) return false;

  const bool unasked = options.pretrained == "auto" && options.model.empty() && !tiny;
  const bool pretrained = unasked || options.pretrained == "yes";
  if (options.model.empty()) {
    options.model = tiny && !pretrained ? kDefaultForTinyImages : kDefaultForPhotos;
  }
  options.pretrained = pretrained ? find_built_in(options.model)->pretrained : "no";
  if (options.pretrained.empty()) {
    reject("{} has no published weights; leave out --pretrained, or give it a model file",
           options.model);
  }
  return unasked;
}

Model open_pretrained(const TrainOptions& options, bool unasked, Observer& observer) {
  if (unasked) {
    observer.note(
        fmt::format("These are photos, so a pretrained {} is fine-tuned (--no-pretrained "
                    "trains from scratch)",
                    options.model));
  }
  Model model;
  try {
    model = open_model(options.pretrained, observer);
  } catch (const InputError& error) {
    if (!options.pretrained.starts_with("hf:")) throw;
    reject("{}\nTo train without this download, use --pretrained FILE or --no-pretrained",
           error.what());
  }
  if (!options.model.empty() && options.model != model.spec.network->name) {
    reject("--pretrained {} is a {}, but --model is {}; leave out --model", options.pretrained,
           model.spec.network->name, options.model);
  }
  return model;
}

double default_rate(const TrainOptions& options) {
  const bool fine_tuning = options.pretrained != "no";
  const double batch = *options.batch_size;
  if (options.optimizer == "sgd") return (fine_tuning ? 0.01 : 0.05) * std::min(batch / 64, 16.0);
  return (fine_tuning ? 1e-3 : 3e-3) * std::sqrt(std::min(batch / 64, 4.0));
}

}  // namespace

void check_options(const TrainOptions& options) {
  if (options.data.empty()) reject("no data was given; run `flatout train DATA`");
  check_batch_size(options.batch_size);
  optimizer_named(options.optimizer);
  check_range("epochs", options.epochs, 1, 1e6);
  check_range("lr", options.lr, 0, 1e30);
  check_range("head-lr-factor", options.head_lr_factor, 0, 1e6);
  check_range("momentum", options.momentum, 0, 0.9999);
  check_range("weight-decay", options.weight_decay, 0, 100);
  check_range("warmup-epochs", options.warmup_epochs, 0, 1e6);
  check_range("label-smoothing", options.label_smoothing, 0, 1);
  Preprocessing trial;
  override_input(trial, options.img_size, options.fit);
}

void check_batch_size(const std::optional<int>& batch_size) {
  check_range("batch-size", batch_size, 1, 1 << 20);
}

Optimize::Method optimizer_named(const std::string& name) {
  if (name == "sgd") return Optimize::Method::sgd;
  if (name == "adamw") return Optimize::Method::adamw;
  reject("--optimizer is \"{}\"; use adamw or sgd", name);
}

void override_input(Preprocessing& preprocessing, const std::string& img_size,
                    const std::string& fit) {
  if (!img_size.empty()) {
    const ImageSize size = parse_image_size(img_size);
    preprocessing.height = size.height;
    preprocessing.width = size.width;
  }
  if (!fit.empty()) preprocessing.fit = parse_fit(fit);
}

Preprocessing preprocessing_from_data(const BuiltIn& network, const ImageSurvey& survey) {
  Preprocessing input = imagenet_preprocessing();
  input.channels = survey.grey && !network.for_photos ? 1 : 3;
  input.mean = survey.mean;
  input.deviation = survey.deviation;
  input.mean.resize(input.channels, survey.mean[0]);
  input.deviation.resize(input.channels, survey.deviation[0]);
  const bool tiny = is_tiny(survey);
  input.height = tiny ? survey.median_height : network.photo_size;
  input.width = tiny ? survey.median_width : network.photo_size;
  if (tiny) input.fit = Fit::squash;
  return input;
}

bool adopt_classes(Model& model, const std::vector<ClassLabel>& classes) {
  if (model.spec.classes == classes) return false;
  model.spec.classes = classes;
  const std::string head = model.spec.layers().back().name;
  for (const Parameter& parameter : model.spec.parameters()) {
    if (parameter.layer == head) model.weights.erase(parameter.name);
  }
  return true;
}

Model starting_model(TrainOptions& options, const std::vector<ClassLabel>& classes,
                     const ImageSurvey& survey, Observer& observer) {
  const bool tiny = is_tiny(survey);
  const bool unasked = resolve_weights(options, tiny);
  const bool fine_tuning = options.pretrained != "no";
  Model model;
  if (fine_tuning) {
    model = open_pretrained(options, unasked, observer);
    if (tiny) model.spec.preprocessing.fit = Fit::squash;
  } else {
    model.spec.network = find_built_in(options.model);
    model.spec.preprocessing = preprocessing_from_data(*model.spec.network, survey);
  }

  Preprocessing& input = model.spec.preprocessing;
  override_input(input, options.img_size, options.fit);
  options.model = model.spec.network->name;
  options.img_size = fmt::format("{}x{}", input.height, input.width);
  options.fit = input.fit == Fit::squash ? "squash" : "crop";

  const bool new_head = adopt_classes(model, classes);
  initialize_missing(model, static_cast<std::uint64_t>(options.seed));
  if (fine_tuning) check_weights(model, options.pretrained + " at --img-size " + options.img_size);

  observer.note(fmt::format(
      "Model: {} at {}, {}", options.model, options.img_size,
      fine_tuning ? fmt::format("from {}{}", options.pretrained, new_head ? " with a new head" : "")
                  : "from random weights"));
  return model;
}

int preferred_batch_size(const Preprocessing& input, std::int64_t samples) {
  // A small set gets a smaller batch, to leave it enough steps.
  constexpr int kWantedSteps = 16;
  constexpr int kSmallest = 8;
  int batch = is_tiny({input.height, input.width}) ? 64 : 32;
  while (batch > kSmallest && samples < batch * kWantedSteps) batch /= 2;
  return batch;
}

void resolve_schedule(TrainOptions& options, std::int64_t samples) {
  // Running statistics need some dozens of steps to forget their starting values.
  constexpr std::int64_t kFewestSteps = 60;
  const std::int64_t epoch_steps = divide_up(samples, *options.batch_size);
  if (!options.epochs) {
    options.epochs =
        static_cast<int>(std::max<std::int64_t>(10, divide_up(kFewestSteps, epoch_steps)));
  }
  if (!options.lr) options.lr = default_rate(options);
  if (!options.warmup_epochs) options.warmup_epochs = *options.epochs / 20.0;
}

StepRecipe resolve_recipe(TrainOptions& options) {
  const Optimize::Method method = optimizer_named(options.optimizer);
  if (!options.weight_decay) options.weight_decay = method == Optimize::Method::sgd ? 5e-4 : 0.05;
  // A new head has far to go, at a rate that would wreck the pretrained layers.
  if (!options.head_lr_factor) {
    options.head_lr_factor = options.pretrained != "no" && !options.lr ? 10 : 1;
  }
  return {method, options.momentum, *options.weight_decay, options.label_smoothing,
          *options.head_lr_factor};
}

}  // namespace flatout

#include "run/resume.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/random.h"
#include "model_io/open_model.h"
#include "models/input_flags.h"

namespace flatout::inline run {
namespace {

constexpr const char* kDataKey = "data";

// Names count without their folders, so that the data may move.
std::uint64_t fingerprint(const Samples& samples, const std::vector<ClassLabel>& classes) {
  std::uint64_t sum = 0;
  for (const ClassLabel& label : classes) sum = Random(label.id, {sum}).bits();
  for (std::int64_t sample = 0; sample < samples.size(); ++sample) {
    const std::string name = samples.name(sample);
    std::uint64_t labels = 0;
    for (const int label : samples.labels(sample)) labels = labels * (classes.size() + 1) + label;
    sum = Random(std::string_view(name).substr(name.rfind('/') + 1), {sum, labels}).bits();
  }
  return sum;
}

std::string digest(std::uint64_t bits) { return fmt::format("{:08x}", bits >> 32U); }

std::string identity_of(const TrainingData& data) {
  return fmt::format("{} training and {} validation images in {} classes ({})", data.train.size(),
                     data.validation.size(), data.classes.size(),
                     digest(fingerprint(data.train, data.classes) +
                            3 * fingerprint(data.validation, data.classes)));
}

[[noreturn]] void refuse_change(const std::string& run, const std::string& flag,
                                const std::string& stored, const std::string& asked) {
  reject(
      "{0} was trained with --{1} {2}, and cannot go on with {3}; leave out --{1}, or start a new "
      "run from its weights with --model {0}",
      run, flag, stored, asked);
}

}  // namespace

// Against the run's flags, not its model, which may have taken in an ONNX graph's own normalising.
void check_input_flags(const std::string& run, const PreprocessingOptions& stored,
                       const PreprocessingOptions& asked) {
  const auto check = [&](const char* flag, const std::string& before, const std::string& now) {
    if (!now.empty() && parse_channel_values(before, flag) != parse_channel_values(now, flag))
      refuse_change(run, flag, before.empty() ? "unset" : before, now);
  };
  const auto text_of = [](std::optional<double> share) {
    return share ? fmt::format("{}", *share) : "";
  };
  check("mean", stored.mean, asked.mean);
  check("std", stored.std, asked.std);
  check("crop-pct", text_of(stored.crop_pct), text_of(asked.crop_pct));
}

void inherit_options(TrainOptions& options, const ModelSpec& spec) {
  const TrainOptions stored = options_to_resume(options.out);
  if (options.model != stored.model) {
    const ArchitecturePtr asked = open_network(options.model);
    if (asked && (asked->name != spec.network->name || asked->text != spec.network->text)) {
      refuse_change(options.out, "model", spec.network->name, options.model);
    }
  }
  Preprocessing input = spec.preprocessing;
  override_input(input, options.img_size, "");
  if (input != spec.preprocessing) {
    refuse_change(options.out, "img-size", stored.img_size, options.img_size);
  }
  override_input(input, "", options.fit);
  if (input != spec.preprocessing) refuse_change(options.out, "fit", stored.fit, options.fit);
  check_input_flags(options.out, stored.preprocessing, options.preprocessing);
  if (options.time_head != stored.time_head)
    refuse_change(options.out, "time-head", stored.time_head, options.time_head);
  options.preprocessing = stored.preprocessing;
  options.model = stored.model;
  options.pretrained = stored.pretrained;
  options.img_size = stored.img_size;
  options.fit = stored.fit;
  if (!options.batch_size) options.batch_size = stored.batch_size;
}

TrainingDataRequest data_request(const TrainOptions& options, const RunState* state) {
  return {.data = options.data,
          .val = options.val,
          .val_split = options.val_split,
          .classes = options.classes,
          .seed = static_cast<std::uint64_t>(options.seed),
          .splits = options.folds == 0,
          .reading = options.reading,
          .test = options.test,
          .spares_test = options.patience > 0,
          .allows_copies = options.score_seen,
          .resumes = state != nullptr,
          .stored = state != nullptr ? state->split : std::nullopt};
}

bool is_data_of(const RunState& state, const TrainingData& data) {
  return state.identity.at(kDataKey) == identity_of(data);
}

std::map<std::string, std::string> data_identity(const TrainOptions& options,
                                                 const TrainingData& data) {
  return {{"seed", std::to_string(options.seed)},
          {"val-split",
           fmt::format(
               "{}", data.split.held_out.empty() ? 0 : options.val_split.value_or(kDefaultSplit))},
          {"multi-label", data.train.is_multi_label() ? "on" : "off"},
          {"frames", std::to_string(options.reading.frames.value_or(1))},
          {kDataKey, identity_of(data)}};
}

std::map<std::string, std::string> identity_of(const TrainOptions& options,
                                               const StepSettings& settings,
                                               const TrainingData& data) {
  const std::string frozen = fmt::format("{}", fmt::join(settings.frozen, ","));
  std::map<std::string, std::string> identity = data_identity(options, data);
  identity.insert({{"batch-size", std::to_string(*options.batch_size)},
                   {"optimizer", options.optimizer},
                   {"ema", options.ema > 0 ? "on" : "off"},
                   {"freeze", fmt::format("of {} layers ({})", settings.frozen.size(),
                                          digest(Random(frozen, {}).bits()))}});
  return identity;
}

void check_identity(const std::map<std::string, std::string>& stored,
                    const std::map<std::string, std::string>& asked, const std::string& run) {
  // The flags first, because they may be why the data differs.
  for (const auto& [flag, value] : stored) {
    if (flag != kDataKey && asked.at(flag) != value)
      refuse_change(run, flag, value, asked.at(flag));
  }
  if (stored.at(kDataKey) == asked.at(kDataKey)) return;
  reject(
      "the images or their labels have changed since {0} began, so it cannot resume. Start a new "
      "run from its weights with --model {0}, or restore its files, classes and split. It was "
      "trained on {1}, and the data now has {2}",
      run, stored.at(kDataKey), asked.at(kDataKey));
}

}  // namespace flatout::inline run

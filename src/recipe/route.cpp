#include "recipe/route.h"

#include <filesystem>
#include <map>

#include "base/error.h"
#include "data/presets.h"
#include "flatout/fields.h"
#include "model_io/open_model.h"
#include "options/checks.h"
#include "run/run_folder.h"

namespace flatout::inline recipe {
namespace {

template <class T>
std::string text_of(const T& value) {
  return fmt::format("{}", value);
}

template <class T>
std::string text_of(const std::optional<T>& value) {
  return value ? text_of(*value) : "";
}

std::vector<std::pair<std::string, std::string>> step_settings(TrainOptions options) {
  // A solved head honours these too.
  options.batch_size.reset();
  options.class_weights.clear();
  options.seed = 0;
  if (options.progressive == false) options.progressive.reset();
  if (options.freeze == "backbone") options.freeze.clear();
  std::vector<std::pair<std::string, std::string>> settings{
      {"val-every", text_of(options.val_every)},
      {"patience", text_of(options.patience)},
      {"trace", options.trace}};
  for_each_recipe_field(options, [&](const char* flag, const auto& value, const char* /*help*/) {
    settings.emplace_back(flag, text_of(value));
  });
  // It also has no augmentation, so flags that turn some off ask for nothing.
  for_each_field(options.augmentation,
                 [&](const std::string& flag, const auto& value, const char* /*help*/) {
                   const std::string text = text_of(value);
                   const bool is_off = flag == "crop-scale" ? text == "1"
                                                            : text == "0" || text == "false" ||
                                                                  text == "none" || text == "auto";
                   settings.emplace_back(flag, is_off ? "" : text);
                 });
  return settings;
}

bool fits_default_backbone(const std::string& img_size) {
  if (img_size.empty()) return true;
  const ImageSize size = parse_image_size(img_size);
  const int step = find_built_in(kDefaultBackbone)->size_step;
  return size.height % step == 0 && size.width % step == 0;
}

void check_for_stages(const TrainOptions& options) {
  if (options.pretrained == "no")
    reject("--effort starts from pretrained weights; leave out --effort or --no-pretrained");
  if (const std::string flag = flag_for_steps(options); options.folds > 0 && !flag.empty()) {
    reject(
        "--folds with --effort scores frozen features, but --{} asks for fine-tuning; leave out "
        "one of them",
        flag);
  }
}

}  // namespace

std::optional<TrainOptions> options_of_starting_run(const TrainOptions& options) {
  const std::filesystem::path start = local_starting_model(options);
  if (start.empty()) return std::nullopt;
  try {
    return options_to_resume(std::filesystem::is_directory(start) ? start
                                                                  : start.parent_path() / ".");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string flag_for_steps(const TrainOptions& options) {
  const auto given = step_settings(options);
  const auto first = std::ranges::mismatch(given, step_settings({})).in1;
  return first == given.end() ? "" : first->first;
}

bool may_work_in_stages(const TrainOptions& options, int ranks) {
  check_options(options);
  if (ranks > 1 && (!options.effort.empty() || options.folds > 0)) {
    reject("--{} works on one device; leave it out, or --ranks",
           options.folds > 0 ? "folds" : "effort");
  }
  if (options.resume && options_to_resume(options.out).effort.empty() != options.effort.empty()) {
    reject(
        "{0} cannot change between stages and plain steps; leave out --effort, or start a new run "
        "from its weights with --model {0}",
        options.out);
  }
  if (!options.effort.empty()) check_for_stages(options);
  if (!options.effort.empty() || options.resume || options.pretrained == "no")
    return !options.effort.empty();

  if (ranks > 1 || !flag_for_steps(options).empty()) return false;
  if (options.model.empty() && (options.pretrained == "auto" || options.pretrained == "yes"))
    return fits_default_backbone(options.img_size);
  const bool has_weights = options.pretrained != "auto" || !open_network(options.model);
  const std::optional<TrainOptions> earlier = options_of_starting_run(options);
  return has_weights && (options.freeze == "backbone" || (earlier && !earlier->effort.empty()));
}

bool resembles_photos(const ImageSurvey& survey) {
  constexpr int kLeastSide = 24;
  return !is_tiny(survey) || survey.of_clips ||
         (!survey.grey && std::min(survey.median_height, survey.median_width) >= kLeastSide);
}

}  // namespace flatout::inline recipe

#include "data/presets.h"

#include <algorithm>

#include "base/error.h"

namespace flatout::inline data {
namespace {

constexpr int kTinySide = 64;

Augmentation preset(const std::string& name, const Preprocessing& preprocessing) {
  const int side = std::min(preprocessing.height, preprocessing.width);
  if (name == "none") return {};
  if (name == "shift") return {.pad = side / 8, .hflip = 0.5};
  // Mild enough that a short fine-tuning run sees images much like those it is scored on.
  if (name == "crop") return {.crop_scale = 0.35, .hflip = 0.5};
  if (name == "imagenet") return {.crop_scale = 0.08, .hflip = 0.5};
  if (name != "strong") {
    reject("--augment \"{}\" is unknown; choose auto, none, shift, crop, imagenet or strong", name);
  }
  Augmentation strong = preset(side <= kTinySide ? "shift" : "imagenet", preprocessing);
  strong.trivial_augment = true;
  strong.erase = 0.1;
  strong.mixup = 0.2;
  strong.cutmix = 1;
  return strong;
}

template <class Value>
void settle(std::optional<Value>& option, Value& value, const char* flag, double least,
            double most) {
  option = value = option.value_or(value);
  if (!(value >= least && value <= most)) {
    reject("--{} {} is out of range; give a value from {} to {}", flag, value, least, most);
  }
}

}  // namespace

bool is_tiny(const ImageSurvey& survey) {
  return std::max(survey.median_height, survey.median_width) <= kTinySide;
}

std::string choose_preset(const ImageSurvey& survey, const Preprocessing& preprocessing) {
  if (!is_tiny(survey)) return "crop";
  // Tiny grey images are mostly digits and letters, which a flip would change.
  return survey.grey || preprocessing.channels == 1 ? "none" : "shift";
}

Augmentation resolve_augmentation(AugmentOptions& options, const Preprocessing& preprocessing) {
  Augmentation result = preset(options.augment, preprocessing);
  settle(options.crop_scale, result.crop_scale, "crop-scale", 0.001, 1);
  settle(options.pad, result.pad, "pad", 0,
         std::min(preprocessing.height, preprocessing.width) - 1);
  settle(options.hflip, result.hflip, "hflip", 0, 1);
  settle(options.vflip, result.vflip, "vflip", 0, 1);
  settle(options.rotate, result.rotate, "rotate", 0, 180);
  settle(options.color_jitter, result.color_jitter, "color-jitter", 0, 1);
  settle(options.erase, result.erase, "erase", 0, 1);
  settle(options.mixup, result.mixup, "mixup", 0, 100);
  settle(options.cutmix, result.cutmix, "cutmix", 0, 100);
  result.trivial_augment = options.trivial_augment.value_or(result.trivial_augment);
  options.trivial_augment = result.trivial_augment;
  return result;
}

std::string describe(const Augmentation& augmentation) {
  std::string flags;
  const auto add = [&](const char* flag, double value, double off = 0) {
    if (value != off) flags += fmt::format(" --{} {}", flag, value);
  };
  add("crop-scale", augmentation.crop_scale, 1);
  add("pad", augmentation.pad);
  add("hflip", augmentation.hflip);
  add("vflip", augmentation.vflip);
  add("rotate", augmentation.rotate);
  add("color-jitter", augmentation.color_jitter);
  if (augmentation.trivial_augment) flags += " --trivial-augment";
  add("erase", augmentation.erase);
  add("mixup", augmentation.mixup);
  add("cutmix", augmentation.cutmix);
  return flags.empty() ? "none" : flags.substr(1);
}

}  // namespace flatout::inline data

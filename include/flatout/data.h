#pragma once

#include <optional>
#include <string>

namespace flatout {

struct SkippedFile {
  std::string path;
  std::string reason;
};

// How images are read. Each member is the flag of the same name.
struct DataOptions {
  std::string cache = "auto";       // "auto", "off" or a size such as "4GB"
  std::string cache_form = "auto";  // "auto", "encoded" or "pixels"
  std::string decode = "auto";      // "fast", "exact", or "auto": fast only for training
  bool strict = false;              // stop at the first unreadable file
  double max_skipped = 0.1;         // stop when a larger share of the files is unreadable
};

// How training images are varied. Each member is the flag of the same name, and one that is unset
// takes the preset's value.
struct AugmentOptions {
  std::string augment = "auto";        // "auto", "none", "shift", "crop", "imagenet" or "strong"
  std::optional<double> crop_scale;    // least share of the area in a random crop; 1: no crop
  std::optional<int> pad;              // pad-and-crop: the largest shift, in pixels
  std::optional<double> hflip;         // probability
  std::optional<double> vflip;         // probability
  std::optional<double> rotate;        // the largest angle, in degrees
  std::optional<double> color_jitter;  // the largest change of brightness, contrast and saturation
  std::optional<bool> trivial_augment;
  std::optional<double> erase;   // probability
  std::optional<double> mixup;   // alpha; 0: off
  std::optional<double> cutmix;  // alpha; 0: off
  bool balance_classes = false;
};

}  // namespace flatout

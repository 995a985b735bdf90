#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flatout/observer.h"

namespace flatout {

struct SkippedFile {
  std::string path;
  std::string reason;
};

// What the data means, where that cannot be told from the files. Each member is the flag of the
// same name, and one that is empty is found out.
struct ReadOptions {
  std::string images;         // the folder of the images that a label table names
  std::string label_column;   // of a table
  std::string label_pattern;  // a regular expression that finds the label in a file's path
  std::string group_column;   // of a table: images of one group stay on one side of a split
  // For a trained model, these three replace the rule that it stores.
  std::string bands;        // such as "4,3,2", counted from 1
  std::string pixel_range;  // of 16-bit and float images, such as "0,4095"
  std::string alpha;        // "contrast", "white", "black" or "drop"

  std::optional<bool> multi_label;  // whether an image may have several labels, or none
  std::optional<int> frames;        // taken from each clip
};

// How images are loaded. Each member is the flag of the same name.
struct DataOptions {
  std::string cache = "auto";       // "auto", "off" or a size such as "4GB"
  std::string cache_form = "auto";  // "auto", "encoded" or "pixels"
  std::string decode = "auto";      // "fast", "exact", or "auto": fast only for training
  bool strict = false;              // stop at the first unreadable file
  double max_skipped = 0.1;         // stop when a larger share of the files is unreadable
  // In training on a GPU:
  std::string gpu_cache = "auto";    // "auto", "on" or "off": keep the images in its memory
  std::optional<double> gpu_decode;  // the share of the JPEGs that it decodes; unset: measured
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

// How a model's input is prepared, for weights that do not say. Each member is the flag of the same
// name, and one that is empty comes from the model.
struct PreprocessingOptions {
  std::string mean;  // one number, or one for each channel, of pixels scaled to [0, 1]
  std::string std;   // likewise
  std::optional<double> crop_pct;
};

// In the options below, `threads` = 0 means all that the process may use. The functions throw
// InputError for bad input, and write nothing inside the data.

struct CheckOptions {
  std::string data;
  std::string val;  // empty: the data's own validation part, if it has one
  int threads = 0;
  ReadOptions reading;
};

struct ClassCount {
  std::string name;
  std::int64_t count = 0;       // readable images, in all parts
  std::int64_t val_count = 0;   // those of them in the validation part
  std::int64_t test_count = 0;  // and in the test part
};

struct SideRange {
  int least = 0;
  int median = 0;
  int most = 0;
};

struct DuplicateFile {
  std::string path;
  std::string original;  // a file with the same bytes
};

// The same picture under two labels.
struct LabelConflict {
  std::string path;
  std::string class_name;
  std::string other_path;
  std::string other_class_name;
};

// The values that the images of one sample type hold.
struct ValueUse {
  double least = 0;
  double most = 0;
  double type_most = 0;      // 255, 65535, or 1 for floating point
  bool barely_used = false;  // they span under an eighth of that
};

struct CheckResult {
  std::string layout;  // in words, such as "class folders"
  std::vector<ClassCount> classes;
  std::int64_t samples = 0;  // readable images, in all parts
  std::int64_t val_samples = 0;
  SideRange height;
  SideRange width;
  // Files that copy one of an earlier part; if the data has no parts, all copies.
  std::vector<DuplicateFile> duplicates;
  std::vector<SkippedFile> skipped;  // samples that cannot be read
  std::vector<SkippedFile> ignored;  // files that are not samples; at most 10,000 for each reason
  std::int64_t test_samples = 0;
  std::vector<std::string> blank;  // images of one colour
  std::vector<LabelConflict> conflicts;
  std::vector<ValueUse> values;
  std::map<std::string, std::int64_t> unsupported;  // those of `skipped`, by type
  std::string pixel_flags;                          // the pixel rule that the images call for
};

// Decodes every image. Throws InputError if none can be read.
CheckResult check_data(const CheckOptions& options, Observer& observer);

struct PreviewOptions {
  std::string data;
  std::string out = "preview.png";
  int count = 36;
  std::string img_size;  // "224" or "224x320"; empty: 224, or the size of tiny images
  std::string fit;       // "crop" or "squash"; empty: squash only tiny images
  AugmentOptions augmentation;
  std::int64_t seed = 0;
  int threads = 0;
  ReadOptions reading;
  bool force = false;  // replace an `out` that is not an earlier preview
};

struct PreviewTile {
  std::string path;
  std::string class_name;
};

struct PreviewResult {
  int columns = 0;
  std::vector<PreviewTile> tiles;  // row by row
  std::vector<SkippedFile> skipped;
};

// Writes a PNG contact sheet of augmented training images.
PreviewResult preview_data(const PreviewOptions& options, Observer& observer);

struct PackOptions {
  std::string data;
  std::string out;
  int shrink = 0;  // store pixels with a shorter side of at most this; 0: store the files' bytes
  bool strict = false;
  int threads = 0;
  ReadOptions reading;
  bool force = false;  // replace an `out` that is not an earlier pack
};

struct PackResult {
  std::int64_t samples = 0;  // in both parts
  std::int64_t val_samples = 0;
  std::int64_t bytes = 0;
  std::vector<SkippedFile> skipped;
};

// Writes the data as one file that can stand in for it anywhere.
PackResult pack_data(const PackOptions& options, Observer& observer);

}  // namespace flatout

#include "train/label_guard.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <array>
#include <tuple>
#include "data/presets.h"
#include "data/sample_order.h"
#include "flatout/error.h"

namespace flatout::inline training {
namespace {

constexpr int kSide = 12;
constexpr int kBytes = kSide * kSide * 3;

struct Thumbnail {
  std::array<std::uint8_t, kBytes> pixels{};
  std::uint64_t group = 0;
  int label = 0;
};

std::vector<Thumbnail> load_thumbnails(const Samples& train, const PixelRule& rule,
                                       Context context) {
  constexpr std::int64_t kMost = 256;
  const Permutation shuffle(train.size(), Random("guard", {}));
  std::vector<std::uint32_t> chosen;
  for (std::int64_t place = 0; place < std::min(train.size(), kMost); ++place)
    chosen.push_back(static_cast<std::uint32_t>(shuffle(place)));
  const Samples some = train.subset(chosen);
  // The run's own loader will report bad files.
  Observer quiet;
  std::vector<Thumbnail> thumbnails;
  try {
    Loader loader(some,
                  {{.height = kSide, .width = kSide, .fit = Fit::squash, .pixels = rule},
                   1,
                   {.cache = "off", .decode = "fast", .max_skipped = 1}},
                  {context.pool, quiet});
    loader.start_epoch(0);
    while (const Batch* batch = loader.next()) {
      Thumbnail& thumbnail =
          thumbnails.emplace_back(Thumbnail{{}, some.group(batch->samples[0]), batch->labels[0]});
      std::copy_n(batch->pixels, kBytes, thumbnail.pixels.begin());
    }
  } catch (const InputError&) {
    thumbnails.clear();
  }
  return thumbnails;
}

std::vector<Thumbnail> mirrored(std::vector<Thumbnail> thumbnails) {
  for (Thumbnail& thumbnail : thumbnails) {
    const auto original = thumbnail.pixels;
    for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
      const int column = pixel % kSide;
      std::copy_n(&original[3 * (pixel - column + kSide - 1 - column)], 3,
                  &thumbnail.pixels[3 * pixel]);
    }
  }
  return thumbnails;
}

// Blanks a quarter of each side at either end, which crops often cut off.
std::vector<Thumbnail> middles(std::vector<Thumbnail> thumbnails) {
  const auto is_outer = [](int place) { return place < kSide / 4 || place >= kSide - kSide / 4; };
  for (Thumbnail& thumbnail : thumbnails) {
    for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
      if (is_outer(pixel % kSide) || is_outer(pixel / kSide))
        std::fill_n(&thumbnail.pixels[3 * pixel], 3, 0);
    }
  }
  return thumbnails;
}

// Whether each of `asked` has the label of its nearest neighbour among the others of `known`.
std::vector<bool> recognised(const std::vector<Thumbnail>& asked,
                             const std::vector<Thumbnail>& known) {
  std::vector<bool> right;
  for (std::size_t one = 0; one < asked.size(); ++one) {
    int least = INT32_MAX;
    int answer = -1;
    for (std::size_t other = 0; other < known.size(); ++other) {
      // A copy, or the same scene, would give the answer away.
      if (known[other].pixels == known[one].pixels ||
          (known[one].group != 0 && known[other].group == known[one].group))
        continue;
      int distance = 0;
      for (int index = 0; index < kBytes; ++index) {
        const int difference = asked[one].pixels[index] - known[other].pixels[index];
        distance += difference * difference;
      }
      if (distance < least) std::tie(least, answer) = std::pair(distance, known[other].label);
    }
    right.push_back(answer == asked[one].label);
  }
  return right;
}

enum Finding : unsigned { kFlipsHarm = 1, kCropsHarm = 2 };

unsigned examine(const std::vector<Thumbnail>& thumbnails) {
  if (thumbnails.empty()) return 0;
  std::vector<int> labels;
  labels.reserve(thumbnails.size());
  for (const Thumbnail& thumbnail : thumbnails) labels.push_back(thumbnail.label);
  const std::vector<bool> whole = recognised(thumbnails, thumbnails);
  const Harm flips(whole, recognised(mirrored(thumbnails), thumbnails), chance_of(labels));
  const std::vector<Thumbnail> inner = middles(thumbnails);
  // Any picture says a little less without its edges.
  const Harm crops(whole, recognised(inner, inner), chance_of(labels));
  return (flips.is_certain ? kFlipsHarm : 0U) |
         (crops.is_certain && crops.is_severe ? kCropsHarm : 0U);
}

}  // namespace

// McNemar's test.
Harm::Harm(const std::vector<bool>& before, const std::vector<bool>& after, double chance) {
  constexpr double kStandardErrors = 2.5;
  double lost = 0;
  double gained = 0;
  for (std::size_t image = 0; image < before.size(); ++image) {
    if (before[image] != after[image]) ++(before[image] ? lost : gained);
  }
  const double lead = static_cast<double>(std::count(before.begin(), before.end(), true)) -
                      chance * static_cast<double>(before.size());
  is_certain = lost - gained > kStandardErrors * std::sqrt(lost + gained);
  is_severe = lead > 0 && lost - gained > lead / 2;
}

double chance_of(const std::vector<int>& labels) {
  std::map<int, double> counts;
  double most = 0;
  for (const int label : labels) most = std::max(most, ++counts[label]);
  return most / static_cast<double>(labels.size());
}

void forgo_flips(AugmentOptions& augmentation, Observer& observer) {
  if (augmentation.hflip) return;
  augmentation.hflip = 0;
  observer.note("Mirrored images lose their labels, so none are flipped (--hflip overrides this)");
}

void forgo_crops(AugmentOptions& augmentation, Observer& observer) {
  if (augmentation.crop_scale || augmentation.pad) return;
  augmentation.crop_scale = 1;
  augmentation.pad = 0;
  observer.note(
      "Cropped images lose their labels, so none are cropped (--crop-scale overrides this)");
}

void guard_labels(TrainOptions& options, const Samples& train, const ImageSurvey& survey,
                  Device& device) {
  if (options.augmentation.augment != "auto" || (is_tiny(survey) && survey.grey)) return;
  Group& group = device.group();
  const unsigned found = group.broadcast(
      group.is_leader() ? examine(load_thumbnails(train, survey.rule, device.context())) : 0U);
  if ((found & kFlipsHarm) != 0) forgo_flips(options.augmentation, device.context().observer);
  if ((found & kCropsHarm) == 0) return;
  forgo_crops(options.augmentation, device.context().observer);
  if (options.fit.empty() && !options.preprocessing.crop_pct) options.fit = "squash";
}

}  // namespace flatout::inline training

#include <algorithm>

#include "base/error.h"
#include "data/checksum.h"
#include "data/class_table.h"
#include "data/dataset.h"
#include "data/sweep.h"
#include "data/tools.h"

namespace flatout {
namespace {

struct Checked {
  std::uint64_t content = 0;  // a checksum
  ImageSize size;
  bool in_validation = false;
  std::uint32_t sample = 0;
};

SideRange range_of(std::vector<Checked>& images, int ImageSize::*side) {
  if (images.empty()) return {};
  std::ranges::sort(images, {}, [&](const Checked& image) { return image.size.*side; });
  return {images.front().size.*side, images[images.size() / 2].size.*side,
          images.back().size.*side};
}

// Without a validation part any copy counts, because a split may separate it from its original.
std::vector<DuplicateFile> find_duplicates(std::vector<Checked>& images, const TrainingData& data) {
  std::ranges::sort(images, {}, [](const Checked& image) {
    return std::tuple(image.content, image.in_validation, image.sample);
  });
  std::vector<DuplicateFile> duplicates;
  const Checked* original = nullptr;
  for (const Checked& image : images) {
    if (original == nullptr || original->content != image.content) {
      original = &image;
    } else if (data.validation.size() == 0 || image.in_validation != original->in_validation) {
      duplicates.push_back({(image.in_validation ? data.validation : data.train).name(image.sample),
                            data.train.name(original->sample)});
    }
  }
  std::ranges::sort(duplicates, {}, &DuplicateFile::path);
  return duplicates;
}

// Unlike training, this takes classes that only the validation part has, so as to show them.
TrainingData open_for_checking(const CheckOptions& options, Opening& opening, std::string& kind) {
  Dataset dataset = open_dataset(options.data, opening);
  kind = dataset.kind;
  if (!dataset.validation) std::swap(dataset.validation, dataset.test);
  if (!options.val.empty()) {
    opening.one_part = true;
    opening.known_classes = {dataset.train->class_ids().begin(), dataset.train->class_ids().end()};
    dataset.validation = open_dataset(options.val, opening).evaluation_part();
  }
  return label_dataset(dataset);
}

}  // namespace

CheckResult check_data(const CheckOptions& options, Context context) {
  CheckResult result;
  Opening opening{.context = context, .reading = options.reading};
  const TrainingData data = open_for_checking(options, opening, result.layout);
  result.ignored = opening.ignored.list();
  warn_of_lookalikes(data.classes, context.observer);
  for (const ClassLabel& label : data.classes) result.classes.push_back({label.name});
  std::vector<Checked> images;
  for (const bool in_validation : {false, true}) {
    const Samples& samples = in_validation ? data.validation : data.train;
    sweep(
        samples, in_validation ? "checking validation images" : "checking", context,
        [](OpenImage& image) {
          return Checked{checksum(image.record.bytes()), image.decoder.whole().size()};
        },
        [&](std::int64_t sample, const Checked& image) {
          images.push_back(
              {image.content, image.size, in_validation, static_cast<std::uint32_t>(sample)});
          ClassCount& counts = result.classes[samples.label(sample)];
          ++counts.count;
          counts.val_count += in_validation ? 1 : 0;
          result.val_samples += in_validation ? 1 : 0;
        },
        [&](std::int64_t sample, const std::string& reason) {
          result.skipped.push_back({samples.name(sample), reason});
        });
  }
  std::vector<std::string> untrained;
  for (const ClassCount& counts : result.classes) {
    if (counts.count == counts.val_count) untrained.push_back(counts.name);
  }
  if (!untrained.empty()) {
    context.observer.warning("no readable training images for " + list_some(untrained));
  }
  result.samples = std::ssize(images);
  result.height = range_of(images, &ImageSize::height);
  result.width = range_of(images, &ImageSize::width);
  result.duplicates = find_duplicates(images, data);
  return result;
}

}  // namespace flatout

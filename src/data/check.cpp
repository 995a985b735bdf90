#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "data/checksum.h"
#include "data/class_table.h"
#include "data/dataset.h"
#include "data/survey.h"
#include "data/sweep.h"
#include "data/tags.h"
#include "data/tools.h"
#include "data/unsupported.h"
#include "image/preprocessing.h"

namespace flatout::inline data {
namespace {

enum PartIndex : std::uint8_t { kTrain, kValidation, kTest };

struct Checked {
  std::uint64_t content = 0;  // of the file
  std::uint64_t picture = 0;  // of its pixels, unless they are blank
  ImageSize size;
  std::uint32_t sample = 0;
  PartIndex part = kTrain;
};

struct Examined {
  Checked image;
  bool blank = false;
  Extent values;
  float top = 0;  // of their type
};

// Within what JPEG's rounding leaves of one colour.
bool is_blank(const ImageView& image) {
  constexpr int kTolerance = 2;
  for (int y = 0; y < image.height; ++y) {
    for (std::size_t at = 0; at < image.row_bytes(); ++at) {
      if (std::abs(image.row(y)[at] - image.data[at % image.channels]) > kTolerance) return false;
    }
  }
  return image.size().area() > 1;
}

Examined examine(const Source& source, OpenImage& opened) {
  const ImageView image = opened.decoder.whole();
  const SampleFindings& findings = opened.decoder.findings();
  Examined result{
      .image = {source.content_key(opened.index, opened.record), 0, opened.decoder.size()},
      .blank = is_blank(image),
      .values = findings.values,
      .top = findings.layout.top};
  std::array<std::uint64_t, 2> sums{};
  for (int y = 0; y < image.height; ++y) {
    const Bytes row(image.row(y), image.row_bytes());
    sums[1] = checksum(row);
    sums[0] = checksum({reinterpret_cast<const std::uint8_t*>(sums.data()), sizeof sums});
    if (findings.is_deep() || (result.values.least == 0 && result.values.most == 255)) continue;
    const auto [least, most] = std::ranges::minmax(row);
    result.values.add(Extent{static_cast<float>(least), static_cast<float>(most)});
  }
  // Clips that share one frame may differ in the others.
  const bool is_clip = source.clips() != nullptr;
  if (is_clip) {
    opened.frames.read(
        *source.clips(), opened.index, {kUsualFrames}, opened.decoder,
        [&](int /*place*/) { result.blank = result.blank && is_blank(opened.decoder.whole()); });
  }
  result.image.picture = result.blank || is_clip ? result.image.content : sums[0];
  return result;
}

class Checker {
 public:
  Checker(const TrainingData& data, CheckResult& result)
      : parts_{data.train, data.validation, data.test}, classes_(data.classes), result_(result) {}

  void read_all(const PixelRule& rule, Context context) {
    constexpr auto kActivities = std::to_array<const char*>(
        {"checking", "checking validation images", "checking test images"});
    for (const PartIndex part : {kTrain, kValidation, kTest}) {
      const Samples& samples = parts_[part];
      sweep(
          samples, kActivities[part], context,
          [&](OpenImage& image) { return examine(samples.source(), image); },
          [&](std::int64_t sample, const Examined& examined) { count(part, sample, examined); },
          [&](std::int64_t sample, const std::string& reason) { skip(samples, sample, reason); },
          rule);
    }
  }

  void conclude() {
    result_.height = range_of(&ImageSize::height);
    result_.width = range_of(&ImageSize::width);
    find_duplicates();
    find_conflicts();
    for (const auto& [top, values] : values_by_top_) {
      if (values.least > values.most) continue;
      constexpr double kBarely = 1.0 / 8;
      result_.values.push_back(
          {values.least, values.most, top, values.most - values.least < kBarely * top});
    }
  }

 private:
  std::string name(const Checked& image) const { return parts_[image.part].name(image.sample); }
  std::string label(const Checked& image) const {
    return label_names(parts_[image.part], image.sample, classes_);
  }

  void count(PartIndex part, std::int64_t sample, const Examined& examined) {
    Checked& image = images_.emplace_back(examined.image);
    image.sample = static_cast<std::uint32_t>(sample);
    image.part = part;
    for (const int label : parts_[part].labels(sample)) {
      ClassCount& counts = result_.classes[label];
      ++counts.count;
      counts.val_count += part == kValidation ? 1 : 0;
      counts.test_count += part == kTest ? 1 : 0;
    }
    ++result_.samples;
    result_.val_samples += part == kValidation ? 1 : 0;
    result_.test_samples += part == kTest ? 1 : 0;
    if (examined.blank) result_.blank.push_back(name(image));
    values_by_top_[examined.top].add(examined.values);
  }

  void skip(const Samples& samples, std::int64_t sample, std::string reason) {
    const Format named = named_format(samples, sample);
    if (is_unsupported(named)) reason = unsupported_reason(named);
    for (auto format = Format::jpeg; format < Format::video;
         format = static_cast<Format>(static_cast<int>(format) + 1)) {
      if (reason == unsupported_reason(format))
        ++result_.unsupported[std::string(format_name(format))];
    }
    result_.skipped.push_back({samples.name(sample), reason});
  }

  SideRange range_of(int ImageSize::*side) {
    std::ranges::sort(images_, {}, [&](const Checked& image) { return image.size.*side; });
    return {images_.front().size.*side, images_[images_.size() / 2].size.*side,
            images_.back().size.*side};
  }

  // Calls visit(image, the first image that has the same key) for each of the others.
  template <class Visit>
  void for_each_copy(std::uint64_t Checked::*key, const Visit& visit) {
    std::ranges::sort(images_, {}, [&](const Checked& image) {
      return std::tuple(image.*key, image.part, image.sample);
    });
    const Checked* original = nullptr;
    for (const Checked& image : images_) {
      if (original == nullptr || original->*key != image.*key) {
        original = &image;
      } else {
        visit(image, *original);
      }
    }
  }

  void find_duplicates() {
    const bool has_parts = parts_[kValidation].size() + parts_[kTest].size() > 0;
    for_each_copy(&Checked::content, [&](const Checked& image, const Checked& original) {
      if (has_parts && image.part == original.part) return;
      result_.duplicates.push_back({name(image), name(original)});
    });
    std::ranges::sort(result_.duplicates, {}, &DuplicateFile::path);
  }

  void find_conflicts() {
    for_each_copy(&Checked::picture, [&](const Checked& image, const Checked& original) {
      if (label(image) == label(original)) return;
      result_.conflicts.push_back({name(image), label(image), name(original), label(original)});
    });
    std::ranges::sort(result_.conflicts, {}, &LabelConflict::path);
  }

  std::array<Samples, 3> parts_;
  const std::vector<ClassLabel>& classes_;
  CheckResult& result_;
  std::vector<Checked> images_;
  std::map<float, Extent> values_by_top_;
};

// Unlike training, this takes classes that only the validation part has, so as to show them.
TrainingData open_for_checking(const CheckOptions& options, Opening& opening, std::string& kind) {
  Dataset dataset = open_dataset(options.data, opening);
  kind = dataset.kind;
  if (!options.val.empty()) {
    opening.one_part = true;
    for (const std::string& label : labels_in(*dataset.train)) opening.known_classes.insert(label);
    if (has_tag_sets(*dataset.train)) opening.reading.multi_label = true;
    dataset.validation = open_dataset(options.val, opening).evaluation_part();
  }
  // As in training.
  if (!dataset.validation) std::swap(dataset.validation, dataset.test);
  return label_dataset(dataset);
}

[[noreturn]] void refuse_unreadable(const std::string& data,
                                    const std::vector<SkippedFile>& files) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const SkippedFile& file : files) by_reason[file.reason].push_back(file.path);
  std::vector<std::string> causes;
  causes.reserve(by_reason.size());
  for (const auto& [reason, paths] : by_reason) {
    causes.push_back(
        fmt::format("{}{} ({})", paths[0],
                    paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "", reason));
  }
  reject("none of the {} images in {} can be read: {}", files.size(), data, list_some(causes));
}

}  // namespace

CheckResult check_data(const CheckOptions& options, Context context) {
  const RuleRequest request = rule_request(options.reading);
  CheckResult result;
  Opening opening{.context = context, .reading = options.reading};
  const TrainingData data = open_for_checking(options, opening, result.layout);
  result.ignored = opening.ignored.list();
  warn_of_lookalikes(data.classes, context.observer);
  for (const ClassLabel& label : data.classes) result.classes.push_back({label.name});
  const PixelRule rule = likely_rule(data.train, context, request);
  result.pixel_flags = describe(rule);
  Checker checker(data, result);
  checker.read_all(rule, context);
  std::vector<std::string> untrained;
  for (const ClassCount& counts : result.classes) {
    if (counts.count == counts.val_count + counts.test_count) untrained.push_back(counts.name);
  }
  if (result.samples == 0) refuse_unreadable(options.data, result.skipped);
  if (!untrained.empty()) {
    context.observer.warning("no readable training images for " + list_some(untrained));
  }
  checker.conclude();
  return result;
}

}  // namespace flatout::inline data

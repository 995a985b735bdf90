#include "data/survey.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "data/rule_choice.h"
#include "data/sweep.h"
#include "image/framing.h"
#include "image/preprocessing.h"

namespace flatout::inline data {
namespace {

constexpr std::int64_t kSurveyedFiles = 128;
constexpr std::int64_t kMostSurveyed = 2048;
constexpr int kEnoughSide = 128;
// Keeps the inverse finite and modest for images of one colour.
constexpr double kLeastDeviation = 1.0 / 255;

struct Look {
  SampleFindings findings;
  ImageSize size;
  std::int64_t file_bytes = 0;
  std::int64_t decoding_bytes = 0;
  bool colour = false;
  std::array<double, 3> mean{};
  std::array<double, 3> mean_square{};
};

Look look_at(OpenImage& opened) {
  Decoder& decoder = opened.decoder;
  Look look{decoder.findings(), decoder.size(), std::ssize(opened.record.bytes())};
  const ImageView image =
      decoder.part(whole_box(look.size), shrunken_size(look.size, kEnoughSide)).pixels;
  look.decoding_bytes = decoder.most_bytes();
  const int step = std::max(std::min(image.height, image.width) / kEnoughSide, 1);
  double count = 0;
  for (int y = 0; y < image.height; y += step) {
    for (int x = 0; x < image.width; x += step, ++count) {
      const std::uint8_t* pixel = image.at(y, x);
      for (int channel = 0; channel < 3; ++channel) {
        const int value = pixel[image.channels == 1 ? 0 : channel];
        look.colour |= value != pixel[0];
        look.mean[channel] += value;
        look.mean_square[channel] += value * value;
      }
    }
  }
  for (double& sum : look.mean) sum /= count * 255;
  for (double& sum : look.mean_square) sum /= count * 255 * 255;
  return look;
}

// Looks at the images, and again whenever what it sees changes the rule.
class Surveyor {
 public:
  Surveyor(const Samples& samples, Context context, const RuleRequest& request)
      : rule(request.given),
        count(std::min(samples.size(),
                       samples.source().is_in_memory() ? kMostSurveyed : kSurveyedFiles)),
        samples_(samples),
        context_(context) {
    const PixelRule* applied = samples.source().applied_rule();
    if (applied != nullptr && !request.is_final) rule = overridden(*applied, flags_of(rule));
    check_applied_rule(samples, rule);
    look();
    if (applied != nullptr || request.is_final) return;
    settle_bands(request.earlier);
    doubt = doubt_about_bands(findings(), rule);
    if (!doubt.empty()) return;
    settle_alpha(request.earlier, request.given);
    settle_range(request.earlier);
  }

  PixelRule rule;
  std::string doubt;
  std::vector<Look> looks;
  std::int64_t count;
  std::string first_fault;

 private:
  void look() {
    std::vector<std::uint32_t> chosen(count);
    for (std::int64_t place = 0; place < count; ++place) {
      chosen[place] = static_cast<std::uint32_t>(place * samples_.size() / count);
    }
    const Samples some = samples_.subset(chosen);
    looks.clear();
    first_fault.clear();
    sweep(
        some, "looking at the images", context_, look_at,
        [&](std::int64_t /*sample*/, const Look& seen) { looks.push_back(seen); },
        [&](std::int64_t sample, const std::string& reason) {
          if (first_fault.empty()) first_fault = some.name(sample) + ": " + reason;
        },
        rule, Scrutiny::survey);
  }

  std::vector<SampleFindings> findings() const {
    std::vector<SampleFindings> all;
    all.reserve(looks.size());
    for (const Look& seen : looks) all.push_back(seen.findings);
    return all;
  }

  template <class Test>
  bool any(const Test& test) const {
    return std::ranges::any_of(looks, test, &Look::findings);
  }

  void settle_bands(const PixelRule& earlier) {
    if (!rule.bands.empty()) return;
    if (!earlier.bands.empty() && !any([&](const SampleFindings& image) {
          return image.layout.bands < std::ranges::max(earlier.bands);
        })) {
      rule.bands = earlier.bands;
      look();
    }
  }

  void settle_alpha(const PixelRule& earlier, const PixelRule& given) {
    if (!rule.alpha && given.bands.empty() &&
        any([](const SampleFindings& image) { return image.alpha.varies(); })) {
      const Alpha before = rule.alpha_in_effect();
      rule.alpha = rule.bands.empty() ? earlier.alpha.value_or(Alpha::contrast) : earlier.alpha;
      if (rule.alpha_in_effect() != before) look();
    }
    // It is the default, but older programs would read such files as their first band.
    if (rule.bands.empty() &&
        any([](const SampleFindings& image) { return image.layout.unnamed; })) {
      rule.bands = {1, 2, 3};
    }
  }

  void settle_range(const PixelRule& earlier) {
    constexpr std::int64_t kMostSamplesRead = 300'000'000;
    if (rule.range || !any(&SampleFindings::is_deep)) return;
    // A range has to suit the rare images too.
    std::int64_t read = 0;
    for (const Look& seen : looks) read += seen.size.area() * seen.findings.layout.bands;
    const std::int64_t first_count = count;
    count = std::min(std::clamp(kMostSamplesRead * count / read, count, kMostSurveyed),
                     samples_.size());
    if (count > first_count) look();
    rule.range = choose_range(findings(), earlier.range);
    count = first_count;
    look();
  }

  const Samples& samples_;
  Context context_;
};

template <class Measure>
auto median(const std::vector<Look>& looks, const Measure& measure) {
  std::vector<std::decay_t<std::invoke_result_t<Measure, ImageSize>>> values;
  values.reserve(looks.size());
  for (const Look& look : looks) values.push_back(std::invoke(measure, look.size));
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double aspect_of(ImageSize size) { return static_cast<double>(size.width) / size.height; }

// Small images fit in the margin that every plan leaves.
std::int64_t large_image_bytes(const std::vector<Look>& looks, int threads) {
  constexpr std::int64_t kFilesReadAhead = 32;
  const std::int64_t file = std::ranges::max(looks, {}, &Look::file_bytes).file_bytes;
  const std::int64_t pixels = std::ranges::max(looks, {}, &Look::decoding_bytes).decoding_bytes;
  if (file + pixels <= small_image_bytes()) return 0;
  const auto at_once = [](std::int64_t each, std::int64_t count) {
    return std::max(each, std::min(each * count, large_images_bytes()));
  };
  return at_once(file, kFilesReadAhead) + at_once(pixels, threads);
}

std::string in_words(const PixelRule& rule) {
  constexpr auto kAlphaWords = std::to_array<const char*>(
      {"transparent parts are white, or black around a nearly white drawing",
       "transparent parts are white", "transparent parts are black", "transparency is dropped"});
  std::vector<std::string> parts;
  if (!rule.bands.empty()) {
    parts.push_back(rule.bands.size() == 1 ? fmt::format("band {} is used", rule.bands[0])
                                           : fmt::format("bands {} are red, green and blue",
                                                         fmt::join(rule.bands, ", ")));
  }
  if (rule.range) {
    parts.push_back(fmt::format("in 16-bit and float images, {} is black and {} is white",
                                rule.range->black, rule.range->white));
  }
  if (rule.alpha) parts.emplace_back(kAlphaWords.at(static_cast<std::size_t>(*rule.alpha)));
  return fmt::format("pixels: {} ({})", fmt::join(parts, "; "), describe(rule));
}

}  // namespace

PixelFlags pixel_flags(const ReadOptions& reading) {
  return {reading.bands, reading.pixel_range, reading.alpha};
}

ImageSurvey survey_images(const Samples& samples, Context context, const RuleRequest& request) {
  const Surveyor surveyor(samples, context, request);
  const std::vector<Look>& looks = surveyor.looks;
  if (looks.empty()) {
    reject("none of the {} images tried can be read; `flatout data check` lists them. {}",
           surveyor.count, surveyor.first_fault);
  }
  if (!surveyor.doubt.empty()) reject("{}", surveyor.doubt);
  if (surveyor.rule.is_settled()) context.observer.note(in_words(surveyor.rule));

  ImageSurvey survey{.median_height = median(looks, &ImageSize::height),
                     .median_width = median(looks, &ImageSize::width),
                     .median_aspect = median(looks, aspect_of),
                     .grey = std::ranges::none_of(looks, &Look::colour),
                     .large_image_bytes = large_image_bytes(looks, context.pool.size()),
                     .rule = surveyor.rule,
                     .of_clips = samples.are_clips()};
  for (int channel = 0; channel < (survey.grey ? 1 : 3); ++channel) {
    double mean = 0;
    double mean_square = 0;
    for (const Look& look : looks) {
      mean += look.mean[channel] / static_cast<double>(looks.size());
      mean_square += look.mean_square[channel] / static_cast<double>(looks.size());
    }
    const double deviation = std::sqrt(std::max(mean_square - mean * mean, 0.0));
    survey.mean.push_back(static_cast<float>(mean));
    survey.deviation.push_back(static_cast<float>(std::max(deviation, kLeastDeviation)));
  }
  for (const Look& look : looks) survey.mean_file_bytes += look.file_bytes;
  survey.mean_file_bytes /= std::ssize(looks);
  return survey;
}

int frames_to_take(const ReadOptions& reading, const ImageSurvey& survey) {
  return reading.frames.value_or(survey.of_clips ? kUsualFrames : 1);
}

PixelRule likely_rule(const Samples& samples, Context context, const RuleRequest& request) {
  const Surveyor surveyor(samples, context, request);
  if (!surveyor.doubt.empty()) context.observer.warning(surveyor.doubt);
  if (surveyor.rule.is_settled()) context.observer.note(in_words(surveyor.rule));
  return surveyor.rule;
}

void check_applied_rule(const Samples& samples, const PixelRule& wanted) {
  const PixelRule* applied = samples.size() > 0 ? samples.source().applied_rule() : nullptr;
  if (applied == nullptr) return;
  // What a pack leaves open, its images did not raise. An old one does not tell.
  const bool same_bands =
      applied->bands == wanted.bands ||
      (applied->keeps_colours() && wanted.keeps_colours() && applied->legacy == wanted.legacy);
  const bool same_range =
      applied->range ? applied->range == wanted.range : !applied->legacy || !wanted.range;
  const bool same_alpha = applied->alpha_in_effect() == wanted.alpha_in_effect() ||
                          (!applied->alpha && !(applied->legacy && wanted.alpha));
  if (same_bands && same_range && same_alpha) return;
  PixelRule explicit_rule = wanted;
  if (!same_alpha) explicit_rule.alpha = wanted.alpha_in_effect();
  if (!same_range && !wanted.range && wanted.legacy) explicit_rule.range = ValueRange{0, 65535};
  const std::string name = samples.name(0);
  reject(
      "{} is in a shrunken pack that was made {}, which is not how these images are to be read; "
      "use the files themselves{}",
      name, applied->is_settled() ? "with " + describe(*applied) : "by default",
      explicit_rule.is_settled() ? ", or pack them again with " + describe(explicit_rule) : "");
}

}  // namespace flatout::inline data

#include "data/unsupported.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/error.h"
#include "data/ignored_files.h"
#include "data/source.h"
#include "data/sources/names.h"

namespace flatout::inline data {
namespace {

constexpr const char* kRemedy = "convert them to PNG, TIFF or JPEG";

// Tells by the extension, once the first file that has it has not turned out to be misnamed.
class Types {
 public:
  explicit Types(const Source& source) : source_(source) {}

  Format unsupported_format(std::int64_t index) {
    const Format format = format_of_extension(extension_of(source_.name(index)));
    if (!is_unsupported(format)) return Format::unknown;
    const auto [misnamed, is_new] = misnamed_.try_emplace(format);
    if (is_new) misnamed->second = holds_other_image(index, format);
    return misnamed->second ? Format::unknown : format;
  }

 private:
  bool holds_other_image(std::int64_t index, Format named) const {
    try {
      Buffer buffer;
      const Record record = source_.read(index, buffer);
      const Format content = format_of_content(record.encoded);
      return record.is_decoded() ||
             (is_decodable(content) && !(named == Format::camera_raw && content == Format::tiff));
    } catch (const BadImage&) {
      return false;
    }
  }

  const Source& source_;
  std::map<Format, bool> misnamed_;
};

// Reads names only up to each class's first sample of another type.
void refuse_lost_classes(const Source& source, Types& types) {
  std::vector<bool> has_other(source.class_ids().size());
  std::vector<Format> formats(has_other.size());
  for (std::int64_t index = 0; index < source.size(); ++index) {
    const int own = source.class_of(index);
    if (has_other[own]) continue;
    formats[own] = types.unsupported_format(index);
    has_other[own] = formats[own] == Format::unknown;
  }
  std::vector<std::string> lost;
  for (std::size_t own = 0; own < has_other.size(); ++own) {
    if (has_other[own]) continue;
    if (source.class_ids()[own].empty()) {
      reject("no image can be read, as {} is not supported; {}", format_name(formats[own]),
             kRemedy);
    }
    lost.push_back(fmt::format("{} ({})", source.class_ids()[own], format_name(formats[own])));
  }
  if (lost.empty()) return;
  reject("every image of the class{} {} is of a type that is not supported; {}",
         lost.size() > 1 ? "es" : "", list_some(lost), kRemedy);
}

// In a huge set, a share that comes near any limit shows in a spread of its names.
bool may_have_some(const Samples& samples, Types& types) {
  constexpr std::int64_t kNames = 20'000;
  const std::int64_t count = std::min(kNames, samples.size());
  for (std::int64_t place = 0; place < count; ++place) {
    const std::int64_t index = samples.index_in_source(place * samples.size() / count);
    if (types.unsupported_format(index) != Format::unknown) return true;
  }
  return false;
}

}  // namespace

Format named_format(const Samples& samples, std::int64_t sample) {
  return format_of_extension(extension_of(samples.name(sample)));
}

std::int64_t allowed_skips(const Samples& samples, const DataOptions& options) {
  // In a small set, a few bad files are a large share.
  constexpr std::int64_t kAlwaysAllowed = 20;
  return std::max(kAlwaysAllowed, static_cast<std::int64_t>(options.max_skipped *
                                                            static_cast<double>(samples.size())));
}

bool check_for_unsupported(const Samples& samples, const DataOptions& options, Observer& observer) {
  if (samples.size() == 0 || samples.source().is_decoded() || samples.are_clips()) return false;
  Types types(samples.source());
  if (!samples.is_multi_label()) refuse_lost_classes(samples.source(), types);
  if (!may_have_some(samples, types)) return false;
  std::map<Format, std::int64_t> counts;
  std::int64_t total = 0;
  std::string example;
  for (std::int64_t sample = 0; sample < samples.size(); ++sample) {
    const Format format = types.unsupported_format(samples.index_in_source(sample));
    if (format == Format::unknown) continue;
    ++counts[format];
    if (++total == 1) example = samples.name(sample);
  }
  std::vector<std::string> by_type;
  by_type.reserve(counts.size());
  for (const auto& [format, count] : counts) {
    by_type.push_back(fmt::format("{} {}", count, format_name(format)));
  }
  const std::string found =
      fmt::format("{} of the {} images are of a type that is not supported ({}), such as {}", total,
                  samples.size(), list_some(by_type), example);
  if (options.strict) reject("{}; {}, or leave out --strict to skip them", found, kRemedy);
  if (total > allowed_skips(samples, options)) {
    reject("{}; {}, or raise --max-skipped to go on without them", found, kRemedy);
  }
  observer.warning(fmt::format("{}; they are skipped unless you {}", found, kRemedy));
  return true;
}

}  // namespace flatout::inline data

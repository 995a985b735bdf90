#include "base/error.h"
#include "base/files.h"
#include "data/checksum.h"
#include "data/class_table.h"
#include "data/output_path.h"
#include "data/skip_log.h"
#include "data/sources/fields.h"
#include "data/sources/pack_format.h"
#include "data/survey.h"
#include "data/sweep.h"
#include "data/tags.h"
#include "data/tools.h"

namespace flatout::inline data {
namespace {

struct Packed {
  std::string bytes;
  PackEntry entry{};
  std::uint64_t content_key = 0;
};

// Decodes the image even if it keeps the file, so that a pack holds only what can be read.
Packed pack_image(const Source& source, OpenImage& image, int side) {
  Record record = image.record;
  const std::uint64_t content_key = source.content_key(image.index, record);
  if (side > 0) {
    record = {.pixels = image.resizer.shrink(image.decoder, side, 3, image.scratch)};
  } else {
    image.decoder.part(whole_box(image.decoder.size()), {1, 1});
  }
  const Bytes bytes = record.bytes();
  return {std::string(as_text(bytes)),
          {.checksum = checksum(bytes),
           .bytes = static_cast<std::uint32_t>(bytes.size()),
           .height = static_cast<std::uint32_t>(record.pixels.height),
           .width = static_cast<std::uint32_t>(record.pixels.width)},
          content_key};
}

class PackWriter {
 public:
  // `rule` is set if the pack's pixels go, or have been, through one.
  PackWriter(const PackOptions& options, const std::vector<ClassLabel>& classes,
             std::optional<PixelRule> rule, Context context)
      : options_(options),
        rule_(std::move(rule)),
        context_(context),
        file_(link_target(options.out)),
        pending_(kPackMagic) {
    append_number(pending_, std::ranges::any_of(classes, is_tag_set, &ClassLabel::id)
                                ? kPackVersion
                                : kPackVersionWithoutTags);
    append_number(index_, options.shrink);
    append_number(index_, classes.size());
    for (const ClassLabel& label : classes) append_text(index_, label.id);
  }

  // Returns how many samples it wrote.
  std::int64_t write_part(const Samples& samples, std::vector<SkippedFile>& skipped) {
    const std::string root = options_.data.substr(0, options_.data.rfind('/') + 1);
    SkipLog skips(samples, {.strict = options_.strict, .max_skipped = 1}, context_.observer);
    std::string entries;
    std::string names;
    std::string groups;
    std::string keys;
    bool has_own_keys = false;
    sweep(
        samples, "packing", context_,
        [&](OpenImage& image) { return pack_image(samples.source(), image, options_.shrink); },
        [&](std::int64_t sample, Packed& packed) {
          packed.entry.offset = size();
          packed.entry.class_index = samples.label(sample);
          entries.append(reinterpret_cast<const char*>(&packed.entry), sizeof packed.entry);
          const std::string name = samples.name(sample);
          names.append(name.c_str() + (name.starts_with(root) ? root.size() : 0)).push_back('\0');
          append_number(groups, samples.source().group_of(samples.index_in_source(sample)));
          append_number(keys, packed.content_key);
          has_own_keys |= packed.content_key != packed.entry.checksum;
          write(packed.bytes);
        },
        [&](std::int64_t sample, const std::string& reason) { skips.add(sample, reason); },
        // A file that is kept as it is may be read by any rule later.
        rule_.value_or(PixelRule()), rule_ ? Scrutiny::usual : Scrutiny::survey);
    append_text(index_, entries);
    append_text(index_, names);
    append_text(index_, groups.find_first_not_of('\0') == std::string::npos ? "" : groups);
    append_text(index_, has_own_keys ? keys : "");
    for (SkippedFile& file : skips.list()) skipped.push_back(std::move(file));
    return static_cast<std::int64_t>(entries.size() / sizeof(PackEntry));
  }

  // Returns the file's size.
  std::int64_t finish() {
    if (rule_ && (*rule_ != PixelRule() || options_.shrink == 0)) {
      const PixelFlags flags = flags_of(*rule_);
      for (const std::string& flag : {flags.bands, flags.pixel_range, flags.alpha}) {
        append_text(index_, flag);
      }
      append_number(index_, rule_->legacy ? 1 : 0);
    }
    pending_.append(kPackGapBytes, '\0');
    const std::uint64_t index_offset = size();
    write(index_);
    append_number(pending_, index_offset);
    append_number(pending_, checksum(as_bytes(index_)));
    file_.write(pending_.data(), pending_.size());
    file_.commit();
    return static_cast<std::int64_t>(size());
  }

 private:
  std::uint64_t size() const { return written_ + pending_.size(); }

  void write(std::string_view bytes) {
    constexpr std::size_t kWriteBytes = 1'000'000;
    if (pending_.size() + bytes.size() < kWriteBytes) {
      pending_ += bytes;
      return;
    }
    file_.write(pending_.data(), pending_.size());
    file_.write(bytes.data(), bytes.size());
    written_ += pending_.size() + bytes.size();
    pending_.clear();
  }

  const PackOptions& options_;
  std::optional<PixelRule> rule_;
  Context context_;
  AtomicFile file_;
  std::string pending_;
  std::uint64_t written_ = 0;
  std::string index_;
};

}  // namespace

PackResult pack_data(const PackOptions& options, Context context) {
  if (options.shrink < 0) {
    reject("--shrink {} is negative; give a length in pixels, such as 320", options.shrink);
  }
  check_output(
      {options.out, OutputKind::pack, "--out", options.force, {options.data}, "", options.reading});
  Opening opening{.context = context, .reading = options.reading};
  const TrainingData data = label_dataset_by_ids(open_dataset(options.data, opening));
  if (data.train.are_clips())
    reject("{} holds clips, and a pack holds only images; train on it as it is", options.data);
  const RuleRequest request = rule_request(options.reading);
  std::optional<PixelRule> rule;
  if (options.shrink > 0 || data.train.source().applied_rule() != nullptr) {
    rule = survey_images(data.train, context, request).rule;
  } else if (request.given.is_settled()) {
    reject("without --shrink, a pack keeps the files as they are; give {} when you train on it",
           describe(request.given));
  }
  PackWriter writer(options, data.classes, rule, context);
  PackResult result;
  result.samples = writer.write_part(data.train, result.skipped);
  result.val_samples = writer.write_part(data.validation, result.skipped);
  result.samples += result.val_samples + writer.write_part(data.test, result.skipped);
  result.bytes = writer.finish();
  return result;
}

}  // namespace flatout::inline data

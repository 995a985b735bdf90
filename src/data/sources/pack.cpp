#include "data/sources/pack.h"

#include <atomic>

#include "base/error.h"
#include "base/files.h"
#include "data/checksum.h"
#include "data/sources/fields.h"
#include "data/sources/pack_format.h"
#include "image/codecs/codecs.h"

namespace flatout {
namespace {

static_assert(kPackGapBytes >= kPixelSlack);

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::out_of_range(otherwise);
}

class PackSource : public Source {
 public:
  // Reads one part of the index. Records must lie within the first `records_end` bytes.
  PackSource(std::string path, std::shared_ptr<const MappedFile> file, std::uint64_t records_end,
             const std::vector<std::string_view>& classes, FieldReader& index)
      : path_(std::move(path)), file_(std::move(file)), entries_(index.text()) {
    require(entries_.size() % sizeof(PackEntry) == 0, "its table of samples has an odd size");
    const std::size_t count = entries_.size() / sizeof(PackEntry);
    names_.reserve(count);
    std::string_view names = index.text();
    for (std::size_t sample = 0; sample < count; ++sample) {
      const PackEntry record = entry(static_cast<std::int64_t>(sample));
      require(record.offset <= records_end && record.bytes <= records_end - record.offset,
              "a record lies outside the file");
      require(record.class_index < classes.size(), "a record has no class");
      if (record.height > 0) {
        const std::int64_t area = checked_size(record.height, record.width).area();
        require(record.bytes == area || record.bytes == 3 * area, "a record has the wrong size");
      }
      const std::size_t end = names.find('\0');
      require(end != std::string_view::npos, "a record has no name");
      names_.push_back(names.data());
      names.remove_prefix(end + 1);
      is_decoded_ &= record.height > 0;
      add_sample_of(classes[record.class_index]);
    }
    checked_ = std::vector<std::atomic<bool>>(count);
  }

  std::string name(std::int64_t index) const override { return path_ + '/' + names_[index]; }
  bool is_decoded() const override { return is_decoded_; }

  Record read(std::int64_t index, Buffer& /*buffer*/) const override {
    const PackEntry record = entry(index);
    const Bytes bytes = file_->bytes().subspan(record.offset, record.bytes);
    if (checked_[index]) {
      touch_pages(bytes);
    } else if (checksum(bytes) == record.checksum) {
      checked_[index] = true;
    } else {
      throw BadImage("its checksum is wrong; the pack is damaged");
    }
    if (record.height == 0) return {.encoded = bytes};
    return {.pixels = {bytes.data(), static_cast<int>(record.height),
                       static_cast<int>(record.width),
                       static_cast<int>(record.bytes / record.height / record.width)}};
  }

 private:
  PackEntry entry(std::int64_t index) const {
    PackEntry record{};
    std::memcpy(&record, &entries_[index * sizeof record], sizeof record);
    return record;
  }

  // So that the reading thread, not the decoding one, waits for storage.
  static void touch_pages(Bytes bytes) {
    constexpr std::size_t kPageBytes = 4096;
    const volatile std::uint8_t* data = bytes.data();
    for (std::size_t at = 0; at < bytes.size(); at += kPageBytes) data[at];
  }

  std::string path_;
  std::shared_ptr<const MappedFile> file_;
  std::string_view entries_;
  std::vector<const char*> names_;
  mutable std::vector<std::atomic<bool>> checked_;
  bool is_decoded_ = true;
};

Dataset read_pack(const std::string& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const Bytes bytes = file->bytes();
  require(has_text_at(bytes, 0, kPackMagic), "it does not start as a pack does");
  const std::uint64_t version = FieldReader(bytes.subspan(kPackMagic.size())).number();
  if (version > kPackVersion) {
    reject("{} is a pack of version {}, and this flatout reads up to version {}; update flatout",
           path, version, kPackVersion);
  }
  require(bytes.size() >= kPackHeaderBytes + kPackGapBytes + kPackFooterBytes, "it is cut off");
  FieldReader footer(bytes.last(kPackFooterBytes));
  const std::uint64_t start = footer.number();
  const std::uint64_t end = bytes.size() - kPackFooterBytes;
  require(start >= kPackHeaderBytes + kPackGapBytes && start <= end, "it is cut off");
  const Bytes stored = bytes.subspan(start, end - start);
  require(checksum(stored) == footer.number(), "its index has the wrong checksum");

  FieldReader index(stored);
  const std::uint64_t side = index.number();
  std::vector<std::string_view> classes;
  for (std::uint64_t left = index.number(); left > 0; --left) classes.push_back(index.text());
  Dataset dataset{side == 0 ? "pack" : fmt::format("pack, shrunk to a shorter side of {}", side)};
  for (auto* part : {&dataset.train, &dataset.validation}) {
    *part = std::make_shared<PackSource>(path, file, start - kPackGapBytes, classes, index);
    if ((*part)->size() == 0) *part = nullptr;
  }
  require(dataset.train != nullptr, "it has no samples");
  return dataset;
}

}  // namespace

Dataset open_pack(const std::filesystem::path& path) {
  std::string damage;
  try {
    return read_pack(path);
  } catch (const std::out_of_range& fault) {
    damage = fault.what();
  } catch (const BadImage& fault) {
    damage = fault.what();
  }
  reject("{} is damaged: {}; copy or pack it again", path.string(), damage);
}

}  // namespace flatout

#include "data/sources/pack.h"

#include <atomic>
#include <optional>

#include "base/error.h"
#include "data/checksum.h"
#include "data/sources/fields.h"
#include "data/sources/guarded_map.h"
#include "data/sources/pack_format.h"
#include "image/codecs/codecs.h"

namespace flatout::inline data {
namespace {

static_assert(kPackGapBytes >= kPixelSlack);

constexpr std::int64_t kLargestIndex = 16'000'000'000;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::out_of_range(otherwise);
}

struct PackFile {
  explicit PackFile(const std::string& given) : path(given), input(given.c_str()) {}

  std::string path;
  InputFile input;
  std::string if_changed =
      path + " was cut short or overwritten while it was being read; start again when it is whole";
  GuardedMap map{input, if_changed};
  std::uint64_t version = 0;
  std::uint64_t records_end = 0;
  Buffer index;
  std::optional<PixelRule> rule;
};

template <class Item>
Item item_at(std::string_view table, std::int64_t index) {
  Item item{};
  std::memcpy(&item, &table[index * sizeof item], sizeof item);
  return item;
}

// So that the reading thread, not the decoding one, waits for storage.
void touch_pages(Bytes bytes) {
  constexpr std::size_t kPageBytes = 4096;
  const volatile std::uint8_t* data = bytes.data();
  for (std::size_t at = 0; at < bytes.size(); at += kPageBytes) data[at];
}

class PackSource : public Source {
 public:
  // Reads one part of the index.
  PackSource(std::shared_ptr<const PackFile> file, const std::vector<std::string_view>& classes,
             FieldReader& index, bool with_groups)
      : file_(std::move(file)), entries_(index.text()) {
    require(entries_.size() % sizeof(PackEntry) == 0, "its table of samples has an odd size");
    const std::size_t count = entries_.size() / sizeof(PackEntry);
    const std::uint64_t records_end = file_->records_end;
    names_.reserve(count);
    std::string_view names = index.text();
    const auto numbers = [&] {
      const std::string_view table = file_->version > 1 ? index.text() : "";
      require(table.empty() || table.size() == 8 * count, "a table has the wrong size");
      return table;
    };
    const std::string_view groups = numbers();
    keys_ = numbers();
    for (std::int64_t sample = 0; sample < static_cast<std::int64_t>(count); ++sample) {
      const PackEntry record = entry(sample);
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
      add_sample_of(classes[record.class_index],
                    with_groups && !groups.empty() ? item_at<std::uint64_t>(groups, sample) : 0);
    }
    checked_ = std::vector<std::atomic<bool>>(count);
  }

  std::string name(std::int64_t index) const override { return file_->path + '/' + names_[index]; }
  bool is_decoded() const override { return is_decoded_; }
  const PixelRule* applied_rule() const override { return file_->rule ? &*file_->rule : nullptr; }

  std::uint64_t content_key(std::int64_t index, const Record& /*record*/) const override {
    return key(index);
  }
  std::uint64_t sketch(std::int64_t index, Buffer& /*buffer*/) const override { return key(index); }

  Record read(std::int64_t index, Buffer& buffer) const override {
    const PackEntry record = entry(index);
    const InputFile& input = file_->input;
    Bytes bytes;
    try {
      const bool has_changed = input.has_changed();
      // Copying costs little beside decoding a file, but a third of the time for pixels.
      if (record.height > 0 && !has_changed && !file_->map.bytes().empty()) {
        bytes = file_->map.bytes().subspan(record.offset, record.bytes);
        touch_pages(bytes);
      } else {
        bytes = input.read(static_cast<std::int64_t>(record.offset), record.bytes, buffer);
      }
      if ((!checked_[index] || has_changed) && checksum(bytes) != record.checksum) {
        throw BadImage("its checksum is wrong; the pack is damaged");
      }
    } catch (const BadImage&) {
      if (!input.has_changed()) throw;
      reject("{}", file_->if_changed);
    }
    checked_[index] = true;
    if (record.height == 0) return {.encoded = bytes};
    return {
        .pixels = {bytes.data(), static_cast<int>(record.height), static_cast<int>(record.width),
                   static_cast<int>(record.bytes / record.height / record.width)},
        .ruled = file_->rule.has_value()};
  }

 private:
  PackEntry entry(std::int64_t index) const { return item_at<PackEntry>(entries_, index); }
  std::uint64_t key(std::int64_t index) const {
    return keys_.empty() ? entry(index).checksum : item_at<std::uint64_t>(keys_, index);
  }

  std::shared_ptr<const PackFile> file_;
  std::string_view entries_;
  std::string_view keys_;  // empty: the records' own checksums
  std::vector<const char*> names_;
  mutable std::vector<std::atomic<bool>> checked_;
  bool is_decoded_ = true;
};

std::shared_ptr<PackFile> read_index(const std::string& path) {
  auto file = std::make_shared<PackFile>(path);
  const InputFile& input = file->input;
  Buffer buffer;
  const Bytes header =
      input.read(0, std::min<std::int64_t>(input.size(), kPackHeaderBytes), buffer);
  require(has_text_at(header, 0, kPackMagic), "it does not start as a pack does");
  file->version = FieldReader(header.subspan(kPackMagic.size())).number();
  if (file->version > kPackVersion) {
    reject("{} is a pack of version {}, and this flatout reads up to version {}; update flatout",
           path, file->version, kPackVersion);
  }
  const std::int64_t end = input.size() - std::int64_t{kPackFooterBytes};
  constexpr std::int64_t kFirstStart = kPackHeaderBytes + kPackGapBytes;
  require(end >= kFirstStart, "it is cut off");
  FieldReader footer(input.read(end, kPackFooterBytes, buffer));
  const auto start = static_cast<std::int64_t>(footer.number());
  require(start >= kFirstStart && start <= end, "it is cut off");
  require(end - start <= kLargestIndex, "its index is over the limit of 16 GB");
  input.read_into(file->index.reset(end - start), start, end - start);
  require(checksum(file->index.bytes()) == footer.number(), "its index has the wrong checksum");
  file->records_end = start - kPackGapBytes;
  return file;
}

PixelRule read_rule(FieldReader& index) {
  const PixelFlags flags{std::string(index.text()), std::string(index.text()),
                         std::string(index.text())};
  try {
    return overridden({.legacy = index.number() != 0}, flags);
  } catch (const InputError&) {
    throw std::out_of_range("its pixel rule makes no sense");
  }
}

Dataset read_pack(const std::string& path, bool with_groups) {
  const std::shared_ptr<PackFile> file = read_index(path);
  FieldReader index(file->index.bytes());
  const std::uint64_t side = index.number();
  std::vector<std::string_view> classes;
  for (std::uint64_t left = index.number(); left > 0; --left) classes.push_back(index.text());
  Dataset dataset{side == 0 ? "pack" : fmt::format("pack, shrunk to a shorter side of {}", side)};
  for (auto* part : {&dataset.train, &dataset.validation, &dataset.test}) {
    if (part == &dataset.test && file->version < 2) break;
    *part = std::make_shared<PackSource>(file, classes, index, with_groups);
    if ((*part)->size() == 0) *part = nullptr;
  }
  if (side > 0) file->rule = PixelRule{.legacy = file->version < 2};
  if (file->version >= 2 && !index.at_end()) file->rule = read_rule(index);
  require(dataset.train != nullptr, "it has no samples");
  return dataset;
}

}  // namespace

Dataset open_pack(const std::filesystem::path& path, const Opening& opening) {
  std::string damage;
  try {
    return read_pack(path, opening.finds_groups());
  } catch (const std::out_of_range& fault) {
    damage = fault.what();
  } catch (const BadImage& fault) {
    damage = fault.what();
  }
  reject("{} is damaged: {}; copy or pack it again", path.string(), damage);
}

}  // namespace flatout::inline data

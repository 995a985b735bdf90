#include "data/sources/file_source.h"

#include <algorithm>

namespace flatout::inline data {

void FileSource::add(std::string_view folder_with_slash, std::string_view file,
                     std::string_view class_id, std::uint64_t group) {
  if (folders_.empty() || folders_.back() != folder_with_slash) {
    folders_.emplace_back(folder_with_slash);
  }
  folder_of_.push_back(static_cast<std::uint32_t>(folders_.size() - 1));
  name_starts_.push_back(names_.size());
  names_.append(file).push_back('\0');
  add_sample_of(class_id, group);
}

void FileSource::reserve(std::size_t files, std::size_t name_bytes) {
  folder_of_.reserve(files);
  name_starts_.reserve(files);
  names_.reserve(name_bytes);
}

std::string FileSource::name(std::int64_t index) const { return folder(index) + file(index); }

Record FileSource::read(std::int64_t index, Buffer& buffer) const {
  thread_local std::string path;
  return {.encoded = files_.read(path.assign(folder(index)).append(file(index)), buffer)};
}

std::uint64_t FileSource::sketch(std::int64_t index, Buffer& buffer) const {
  return files_.sketch(name(index), buffer);
}

std::shared_ptr<FileSource> FileSource::in_stored_order() const {
  std::vector<std::pair<std::int64_t, std::int64_t>> order;
  for (std::int64_t index = 0; index < size(); ++index)
    order.emplace_back(files_.order_of(name(index)), index);
  std::ranges::sort(order);
  auto sorted = std::make_shared<FileSource>(files_);
  for (const auto& [place, index] : order)
    sorted->add(folder(index), file(index), class_ids()[class_of(index)], group_of(index));
  return sorted;
}

}  // namespace flatout::inline data

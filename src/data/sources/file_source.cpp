#include "data/sources/file_source.h"

#include "data/sources/input_file.h"

namespace flatout {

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
  const InputFile input(path.assign(folder(index)).append(file(index)).c_str());
  return {.encoded = input.read(0, input.size(), buffer)};
}

std::uint64_t FileSource::sketch(std::int64_t index, Buffer& buffer) const {
  const InputFile input(name(index).c_str());
  return input.sketch(0, input.size(), buffer);
}

}  // namespace flatout

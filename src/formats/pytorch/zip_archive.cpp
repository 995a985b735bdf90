#include "formats/pytorch/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <array>

#include "formats/damage.h"

namespace flatout::inline formats {
namespace {

zip_t* open_archive(std::string_view content) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> cleanup(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(content.data(), content.size(), 0, &error);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (archive != nullptr) return archive;
  zip_source_free(source);
  if (zip_error_code_zip(&error) == ZIP_ER_NOZIP) damaged("it is cut off before its zip directory");
  damaged("its zip directory is damaged ({})", zip_error_strerror(&error));
}

std::vector<zip_stat_t> list_members(zip_t* archive) {
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  for (std::size_t index = 0; index < members.size(); ++index) {
    if (zip_stat_index(archive, index, 0, &members[index]) != 0) {
      damaged("its zip directory is damaged ({})", zip_strerror(archive));
    }
  }
  return members;
}

}  // namespace

ZipArchive::ZipArchive(std::string_view content)
    : archive_(open_archive(content), zip_discard), archive_bytes_(content.size()) {
  // PyTorch can be told to write zero for every CRC.
  for (const zip_stat_t& member : list_members(archive_.get())) has_checksums_ |= member.crc != 0;
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> names;
  for (const zip_stat_t& member : list_members(archive_.get())) names.emplace_back(member.name);
  return names;
}

bool ZipArchive::contains(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

std::uint64_t ZipArchive::unpacked_size(const std::string& name) const {
  zip_stat_t member;
  if (zip_stat(archive_.get(), name.c_str(), 0, &member) != 0) {
    damaged("its member {} is missing", quote(name));
  }
  return member.size;
}

std::string ZipArchive::read(const std::string& name) const {
  const std::uint64_t size = unpacked_size(name);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen(archive_.get(), name.c_str(), 0), zip_fclose);
  if (!member)
    damaged("its member {} cannot be read ({})", quote(name), zip_strerror(archive_.get()));
  // A damaged size must not cost memory, so the content grows as it comes. Reading goes on to the
  // end, as only there does libzip compare the CRC.
  std::string content;
  content.reserve(std::min(size, archive_bytes_));
  std::array<char, 1 << 16> block;
  while (content.size() <= size) {
    const zip_int64_t count = zip_fread(member.get(), block.data(), block.size());
    if (count <= 0) break;
    content.append(block.data(), count);
  }
  const int error = zip_error_code_zip(zip_file_get_error(member.get()));
  if (error != ZIP_ER_OK && (error != ZIP_ER_CRC || has_checksums_)) {
    damaged("its member {} is damaged ({})", quote(name), zip_file_strerror(member.get()));
  }
  if (content.size() != size) damaged("its member {} is not of the stated size", quote(name));
  return content;
}

}  // namespace flatout::inline formats

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace flatout::inline formats {

// A zip archive in memory, which must outlive it. Every method throws Unusable on damage.
class ZipArchive {
 public:
  explicit ZipArchive(std::string_view content);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  // As the archive claims; check it before reading.
  std::uint64_t unpacked_size(const std::string& name) const;
  // Checks the size and the CRC.
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::uint64_t archive_bytes_;
  bool has_checksums_ = false;
};

}  // namespace flatout::inline formats

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace flatout::testing {

// A fresh folder, removed with its content at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  // Creates the folders on the way, and returns the file's path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// A path in the checkout, which FLATOUT_SOURCE_DIR names (by default the working folder).
std::filesystem::path source_path(const std::filesystem::path& relative);

// A path among the real images beside the checkout. Tests skip when it is absent.
std::filesystem::path shared_data(const std::filesystem::path& relative);

}  // namespace flatout::testing

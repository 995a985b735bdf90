#include "support/files.h"

#include <cstdlib>
#include <fstream>

#include "base/error.h"

namespace flatout::testing {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() {
  std::string pattern = (fs::temp_directory_path() / "flatout-test-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view content) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

fs::path source_path(const fs::path& relative) {
  const char* root = std::getenv("FLATOUT_SOURCE_DIR");
  return fs::absolute(root != nullptr ? root : ".") / relative;
}

fs::path shared_data(const fs::path& relative) {
  return (source_path("../shared/data") / relative).lexically_normal();
}

}  // namespace flatout::testing

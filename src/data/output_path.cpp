#include "data/output_path.h"

#include <fstream>

#include "base/error.h"

namespace flatout {

namespace fs = std::filesystem;

bool is_inside(const fs::path& path, const fs::path& folder) {
  const auto spelled = [](const fs::path& given) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(fs::absolute(given), unreadable);
    return ((unreadable ? fs::absolute(given) : real) / "").string();
  };
  return spelled(path).starts_with(spelled(folder));
}

void check_output_path(const fs::path& out, const fs::path& data, const char* flag) {
  std::error_code absent;
  if (!out.has_filename() || fs::is_directory(out, absent)) {
    reject("{} \"{}\" does not name a file; give the path of the file to write", flag,
           out.string());
  }
  if (!data.empty() && is_inside(out, data)) {
    reject("{} lies in the data set {}, which is never written to; give {} a path elsewhere",
           out.string(), data.string(), flag);
  }
}

void check_new_output(const fs::path& out, const fs::path& data) {
  check_own_output(out, data, "--out", "");
  std::error_code absent;
  if (fs::exists(out, absent))
    reject("{} exists, and is never overwritten; delete it, or choose another --out", out.string());
}

void check_own_output(const fs::path& out, const fs::path& data, const char* flag,
                      std::string_view opening) {
  check_output_path(out, data, flag);
  std::error_code absent;
  if (!fs::is_directory(fs::absolute(out).parent_path(), absent)) {
    reject("{} {}: there is no such folder; make it first", flag, out.string());
  }
  std::string start(opening.size(), ' ');
  if (std::ifstream(out).read(start.data(), std::ssize(start)).gcount() > 0 && start != opening) {
    reject("{} {} would replace a file that flatout did not write; choose another name", flag,
           out.string());
  }
}

}  // namespace flatout

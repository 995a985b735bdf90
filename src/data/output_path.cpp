#include "data/output_path.h"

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

void check_output_path(const fs::path& out, const fs::path& data) {
  std::error_code absent;
  if (!out.has_filename() || fs::is_directory(out, absent)) {
    reject("--out \"{}\" does not name a file; give the path of the file to write", out.string());
  }
  if (!data.empty() && is_inside(out, data)) {
    reject("{} lies in the data set {}, which is never written to; give --out a path elsewhere",
           out.string(), data.string());
  }
}

}  // namespace flatout

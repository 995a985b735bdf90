#include "profile/scratch_folder.h"

#include <cstdlib>

#include "base/error.h"
#include "data/output_path.h"

namespace flatout::inline profile {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder(const TrainOptions& options) {
  std::error_code ignored;
  for (const fs::path& parent :
       {fs::absolute(options.out.empty() ? "runs" : options.out).parent_path(),
        fs::temp_directory_path(ignored)}) {
    if (is_inside(parent, options.data) || (!options.val.empty() && is_inside(parent, options.val)))
      continue;
    std::string name = (parent / ".flatout-scratch-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) continue;
    path_ = name;
    return;
  }
  reject(
      "there is no place for scratch files; give --out a path in a folder that can be "
      "written");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace flatout::inline profile

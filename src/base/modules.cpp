#include "base/modules.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace flatout {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> module_folders() {
  std::vector<fs::path> folders;
  if (const char* chosen = std::getenv("FLATOUT_MODULES")) folders.emplace_back(chosen);
  // This code may be in a shared library of its own, and not in the program.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&module_folders), &self);
  const bool shared = self.dli_fname != nullptr &&
                      std::string_view(self.dli_fname).find(".so") != std::string_view::npos;
  std::error_code ignored;
  const fs::path own = fs::canonical(shared ? self.dli_fname : "/proc/self/exe", ignored);
  folders.push_back(own.parent_path().parent_path() / "lib" / "flatout");
  return folders;
}

}  // namespace

void* module_entry(const std::string& name) {
  const std::string file = fmt::format("libflatout_{}.so", name);
  const std::vector<fs::path> folders = module_folders();
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    if (!fs::exists(folder / file, ignored)) continue;
    // Open MPI's own plug-ins look for its symbols globally.
    void* module = dlopen((folder / file).c_str(), RTLD_NOW | (name == "mpi" ? RTLD_GLOBAL : 0));
    void* entry = module != nullptr ? dlsym(module, ("flatout_" + name).c_str()) : nullptr;
    if (entry != nullptr) return entry;
    throw Unavailable(fmt::format("{}; install that library, or run scripts/setup", dlerror()));
  }
  throw Unavailable(fmt::format("this build has no {} in {}; scripts/setup builds it", file,
                                folders.back().string()));
}

}  // namespace flatout

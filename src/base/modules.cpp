#include "base/modules.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace flatout::inline base {
namespace {

namespace fs = std::filesystem;

// Empty if this code's own file is gone.
fs::path own_module_folder() {
  // This code may be in a shared library of its own, and not in the program.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_module_folder), &self);
  const bool shared = self.dli_fname != nullptr &&
                      std::string_view(self.dli_fname).find(".so") != std::string_view::npos;
  std::error_code ignored;
  const fs::path own = fs::canonical(shared ? self.dli_fname : "/proc/self/exe", ignored);
  return own.empty() ? own : own.parent_path().parent_path() / "lib" / "flatout";
}

// An empty name would mean the current folder, where anyone may have left a library.
std::vector<fs::path> module_folders() {
  const char* chosen = std::getenv("FLATOUT_MODULES");
  std::vector<fs::path> folders{chosen != nullptr ? chosen : "", own_module_folder()};
  std::erase(folders, fs::path());
  return folders;
}

fs::path module_file(const std::string& name) {
  const std::string file = fmt::format("libflatout_{}.so", name);
  for (const fs::path& folder : module_folders()) {
    std::error_code ignored;
    if (fs::exists(folder / file, ignored)) return folder / file;
  }
  throw Unavailable(fmt::format("this build has no {} in {}; scripts/setup builds it", file,
                                own_module_folder().string()));
}

}  // namespace

void* module_entry(const std::string& name) {
  // Open MPI's own plug-ins look for its symbols globally.
  void* module = dlopen(module_file(name).c_str(), RTLD_NOW | (name == "mpi" ? RTLD_GLOBAL : 0));
  void* entry = module != nullptr ? dlsym(module, ("flatout_" + name).c_str()) : nullptr;
  if (entry != nullptr) return entry;
  throw Unavailable(fmt::format("{}; install that library, or run scripts/setup", dlerror()));
}

std::string module_stamp(const std::string& name) {
  const fs::path file = module_file(name);
  return fmt::format("{} {}", fs::file_size(file),
                     fs::last_write_time(file).time_since_epoch().count());
}

}  // namespace flatout::inline base

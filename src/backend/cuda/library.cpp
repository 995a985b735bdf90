#include "backend/cuda/library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/modules.h"

namespace flatout::cuda {

Library::Library(const std::string& name, int version)
    : handle_(dlopen(fmt::format("lib{}.so.{}", name, version).c_str(), RTLD_NOW)) {
  if (handle_ != nullptr) return;
  throw Unavailable(fmt::format(
      "a library is missing ({}); run scripts/setup, or add its folder to LD_LIBRARY_PATH",
      dlerror()));
}

void* Library::symbol(const char* name) const {
  if (void* found = dlsym(handle_, name)) return found;
  throw Unavailable(fmt::format("a library is too old ({}); upgrade it", dlerror()));
}

}  // namespace flatout::cuda

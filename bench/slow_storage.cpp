// For LD_PRELOAD: files whose path has "slow-storage" in it open one at a time, in 8 ms each, as on
// a disk that has to seek.

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <thread>

extern "C" int open(const char* path, int flags, unsigned mode) {
  static const auto kReal =
      reinterpret_cast<int (*)(const char*, int, ...)>(dlsym(RTLD_NEXT, "open"));
  static std::mutex arm;
  if (std::strstr(path, "slow-storage") != nullptr) {
    const std::lock_guard lock(arm);
    std::this_thread::sleep_for(std::chrono::milliseconds(8));
  }
  return kReal(path, flags, mode);
}

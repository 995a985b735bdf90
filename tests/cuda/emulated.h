#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "engine/device.h"
#include "support/files.h"

namespace flatout::testing {

// For tests of the CUDA back end on its doubles, each with a cache folder of its own.
struct Emulated : ::testing::Test {
  TemporaryFolder folder;
  Observer silent;

  Emulated() {
    setenv("XDG_CACHE_HOME", (folder.path() / "cache").c_str(), 1);
    setenv("FLATOUT_SELFTEST", "off", 1);
    turn("");
  }

  static void turn(const std::string& knobs) { setenv("FLATOUT_DOUBLE", knobs.c_str(), 1); }

  static ComputeOptions gpu(const std::string& precision = "fp32") {
    return {.device = "cuda", .precision = precision, .threads = 2};
  }

  static std::int64_t count(const char* name) {
    void* module = dlopen(
        (std::string(std::getenv("FLATOUT_MODULES")) + "/libflatout_cuda.so").c_str(), RTLD_NOW);
    return reinterpret_cast<std::int64_t (*)(const char*)>(dlsym(module, "flatout_double_count"))(
        name);
  }
};

}  // namespace flatout::testing

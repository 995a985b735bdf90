#pragma once

// Include before any Highway header. Each target costs build time, so only those that differ in
// speed are compiled.
#if defined(__aarch64__)
// Every such core has NEON. Highway's choice at run time would also demand AES, which a Raspberry
// Pi 4 lacks. The scalable targets cannot hold vectors in arrays.
#define HWY_COMPILE_ONLY_STATIC 1
#define TOOLCHAIN_MISS_SYS_AUXV_H  // or Highway 1.0.3 compiles its NEON for cores with AES
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#elif defined(FLATOUT_WITHOUT_AVX512)
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#endif

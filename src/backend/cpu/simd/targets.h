#pragma once

// Include before any Highway header. Each target costs build time, so only those that differ in
// speed are compiled; the scalable Arm targets cannot hold vectors in arrays.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

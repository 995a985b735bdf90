#pragma once

#include "backend/backend.h"
#include "base/arithmetic.h"

namespace flatout::cpu {

// A place in a kernel's scratch memory, perhaps one for each worker.
template <class T>
struct Region {
  std::int64_t offset = 0;
  std::int64_t stride = 0;

  T* in(const KernelArgs& args, std::int64_t copy = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(args.scratch) + offset + copy * stride);
  }
};

// A stride of at least `floats` that is an odd number of cache lines, so that rows this far apart
// spread over the whole cache and do not evict each other.
constexpr std::int64_t apart(std::int64_t floats) {
  constexpr std::int64_t kLineFloats = 16;
  return (divide_up(floats, kLineFloats) | 1) * kLineFloats;
}

class ScratchLayout {
 public:
  template <class T = float>
  Region<T> add(std::int64_t count, std::int64_t copies = 1) {
    constexpr std::int64_t kCacheLine = 64;
    const Region<T> region{bytes_, round_up(count * std::int64_t{sizeof(T)}, kCacheLine)};
    bytes_ += region.stride * copies;
    return region;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_ = 0;
};

}  // namespace flatout::cpu

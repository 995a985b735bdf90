#pragma once

#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/epilogue.h"
#include "backend/cpu/workers.h"

namespace flatout::cpu {

// Per-channel sums over a tensor's rows. Each chunk of rows sums in fp32 into a place of its own;
// the chunks are then added in double and in order, so the result does not depend on scheduling.
class ChannelSums {
 public:
  ChannelSums(ScratchLayout& scratch, Workers workers, std::int64_t channels,
              std::int64_t most_chunks);

  // Where a chunk leaves its sums. One of its tasks must also say how many rows it has.
  PartialSums open(const KernelArgs& args, std::int64_t chunk) const;
  void set_rows(const KernelArgs& args, std::int64_t chunk, std::int64_t rows) const;

  // After Summing::plain, moments and with_norm.
  void total(const KernelArgs& args, std::int64_t chunks, float* sums,
             float* second_sums = nullptr) const;
  void moments(const KernelArgs& args, std::int64_t chunks, float* mean, float* variance) const;
  void norm_gradients(const KernelArgs& args, std::int64_t chunks, const float* variance,
                      float epsilon, float* dscale, float* dshift) const;

 private:
  template <class Term, class Finish>
  void combine(const KernelArgs& args, std::int64_t chunks, const Term& term,
               const Finish& finish) const;

  Workers workers_;
  std::int64_t channels_;
  Region<float> partials_;
  Region<std::int64_t> rows_;
};

}  // namespace flatout::cpu

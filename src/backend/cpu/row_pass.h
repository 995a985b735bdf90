#pragma once

#include "backend/cpu/channel_sums.h"
#include "backend/cpu/simd/rows.h"

namespace flatout::cpu {

// An epilogue run on its own over a whole tensor: what an op costs when it is not fused.
class RowPass {
 public:
  RowPass(ScratchLayout& scratch, Workers workers, const TensorType& type)
      : workers_(workers),
        channels_(type.channels()),
        sample_rows_(type.sample_pixels()),
        chunk_rows_(std::clamp<std::int64_t>(Workers::items_per_task(channels_), 64, 1024)),
        sums_(scratch, workers, channels_, divide_up(type.shape[0] * sample_rows_, chunk_rows_)) {}

  // Returns the number of chunks, for the sums.
  std::int64_t run(const KernelArgs& args, const float* source, const Epilogue& epilogue) const {
    const std::int64_t rows = args.step->samples * sample_rows_;
    const std::int64_t chunks = divide_up(rows, chunk_rows_);
    workers_.run(chunks, [&](std::int64_t chunk, int /*worker*/) {
      const Range range{chunk * chunk_rows_, std::min(rows, (chunk + 1) * chunk_rows_)};
      Epilogue own = epilogue;
      own.sums = sums_.open(args, chunk);
      sums_.set_rows(args, chunk, range.size());
      finish_rows(own, source, channels_, range, {0, channels_});
    });
    return chunks;
  }

  const ChannelSums& sums() const { return sums_; }

 private:
  Workers workers_;
  std::int64_t channels_;
  std::int64_t sample_rows_;
  std::int64_t chunk_rows_;
  ChannelSums sums_;
};

// A kernel that calls body(pass, args).
template <class Body>
Kernel row_pass_kernel(Workers workers, const TensorType& type, std::vector<InPlace> in_place,
                       Body body) {
  ScratchLayout scratch;
  const RowPass pass(scratch, workers, type);
  return {[=](const KernelArgs& args) { body(pass, args); }, scratch.bytes(), std::move(in_place)};
}

}  // namespace flatout::cpu

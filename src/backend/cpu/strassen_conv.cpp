// A large 1x1 convolution, or its data gradient, with an eighth fewer multiplications. The method
// mixes rows, so a task stays within one sample, whose result then does not depend on the others.

#include "backend/cpu/convolution.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/strassen.h"

namespace flatout::cpu {
namespace {

constexpr std::int64_t kStrassenGrain = 32;  // two of the widest vectors
constexpr std::int64_t kMostDepth = 384;
constexpr std::int64_t kBlockChannels = 128;
constexpr std::int64_t kMostStrassenRows = 24 * kStrassenRows;

class StrassenConvolution final : public Convolution {
 public:
  StrassenConvolution(const ConvShape& shape, Direction direction, ScratchLayout& scratch,
                      Workers workers)
      : forward_(direction == Direction::forward),
        depth_(forward_ ? shape.sliding.channels : shape.filters),
        channels_(forward_ ? shape.filters : shape.sliding.channels),
        pixels_(shape.sliding.height * shape.sliding.width),
        slices_(divide_up(depth_, kMostDepth)),
        blocks_(divide_up(channels_, kBlockChannels)),
        parts_(parts_of_a_sample(shape.batch, workers)),
        workers_(workers),
        sums_(scratch, workers, channels_, shape.batch * parts_),
        partials_(scratch.add(kMostStrassenRows * kBlockChannels, workers.count())),
        lefts_(scratch.add(kStrassenProducts * kTileRows * kMostDepth / 2, workers.count())) {}

  std::int64_t packed_floats() const override { return floats_for(depth_, channels_); }
  const ChannelSums& sums() const override { return sums_; }

  void pack(const float* weight, float* packed) const override {
    workers_.run(blocks_ * slices_, [&](std::int64_t task, int /*worker*/) {
      const Range columns = columns_of(task / slices_);
      const Range depth = depth_of(task % slices_);
      float* to = packed + offset_of(columns, depth);
      for (std::int64_t first = columns.begin; first < columns.end; first += 2 * panel_.width) {
        const std::int64_t width = std::min<std::int64_t>(panel_.width, (columns.end - first) / 2);
        pack_pair(weight, depth, first, width, to);
        to += floats_for(depth.size(), 2 * width);
      }
    });
  }

  std::int64_t run(const KernelArgs& args, const float* source,
                   const Epilogue& epilogue) const override {
    const std::int64_t chunks = args.step->samples * parts_;
    const auto* packed = static_cast<const float*>(args.packed);
    // Neighbouring tasks share their weights.
    workers_.run(chunks * blocks_, [&](std::int64_t task, int worker) {
      const std::int64_t chunk = task % chunks;
      const Range rows = part_of(pixels_, parts_, chunk % parts_, kStrassenRows);
      const std::int64_t first = chunk / parts_ * pixels_ + rows.begin;
      const Range columns = columns_of(task / chunks);
      Epilogue own = epilogue;
      own.sums = sums_.open(args, chunk);
      if (task < chunks) sums_.set_rows(args, chunk, rows.size());
      for (std::int64_t slice = 0; slice < slices_; ++slice) {
        const Range depth = depth_of(slice);
        const bool is_last = slice + 1 == slices_;
        const bool repeats = is_last && chunk + 1 < chunks;
        const std::int64_t floats = floats_for(depth.size(), columns.size());
        const std::int64_t next =
            repeats ? offset_of(columns, {}) : offset_of(columns, depth) + floats;
        multiply_by_strassen(
            {source + first * depth_ + depth.begin, depth_, rows.size(), depth.size(),
             columns.size(), packed + offset_of(columns, depth), packed + next,
             repeats && slices_ == 1 ? 0 : std::min(floats, packed_floats() - next),
             first * channels_, channels_, columns.begin, slice == 0, is_last,
             partials_.in(args, worker), lefts_.in(args, worker)},
            own);
      }
    });
    return chunks;
  }

 private:
  static std::int64_t floats_for(std::int64_t depth, std::int64_t columns) {
    return depth * columns / 4 * kStrassenProducts;
  }
  Range columns_of(std::int64_t block) const {
    return part_of(channels_, blocks_, block, kBlockChannels);
  }
  Range depth_of(std::int64_t slice) const {
    return part_of(depth_, slices_, slice, kStrassenGrain);
  }
  std::int64_t offset_of(Range columns, Range depth) const {
    return floats_for(depth_, columns.begin) + floats_for(depth.begin, columns.size());
  }

  // Where there are few tasks, the workers should get equally many.
  std::int64_t parts_of_a_sample(std::int64_t batch, Workers workers) const {
    const std::int64_t most = divide_up(pixels_, 2 * kStrassenRows);
    std::int64_t parts = divide_up(pixels_, kMostStrassenRows);
    const auto divides_badly = [&](std::int64_t tasks) {
      return tasks < workers.wanted_tasks() ||
             (tasks < 4 * workers.wanted_tasks() && tasks % workers.count() != 0);
    };
    while (parts < most && divides_badly(batch * parts * blocks_)) ++parts;
    return parts;
  }

  // The two plain panels pass through the end of the room for the seven. Each step of the
  // combining reads its four values before it writes where they lay.
  void pack_pair(const float* weight, Range depth, std::int64_t first, std::int64_t width,
                 float* to) const {
    float* pair = to + floats_for(depth.size(), 2 * width) - 2 * depth.size() * width;
    for (const std::int64_t side : {0, 1}) {
      const std::int64_t column = first + side * width;
      float* panel = pair + side * depth.size() * width;
      if (forward_) {
        transpose(weight + column * depth_ + depth.begin, depth_, width, depth.size(), panel,
                  width);
      } else {
        copy_rows(weight + depth.begin * channels_ + column, channels_, depth.size(), width, panel,
                  width);
      }
    }
    combine_panels(pair, depth.size(), width, to);
  }

  PanelShape panel_ = panel_shape();
  bool forward_;
  std::int64_t depth_;
  std::int64_t channels_;
  std::int64_t pixels_;  // of a sample
  std::int64_t slices_;
  std::int64_t blocks_;
  std::int64_t parts_;
  Workers workers_;
  ChannelSums sums_;
  Region<float> partials_;
  Region<float> lefts_;
};

}  // namespace

bool suits_strassen(const ConvShape& shape) {
  // Below these, the additions and the larger weights cost what the products save.
  constexpr std::int64_t kLeastChannels = 160;
  constexpr std::int64_t kLeastPixels = 60;
  const Image x = shape.x();
  return shape.sliding.window == Window() && shape.groups == 1 && !shape.has_prologue() &&
         x.channels % kStrassenGrain == 0 && shape.filters % kStrassenGrain == 0 &&
         std::min(x.channels, shape.filters) >= kLeastChannels &&
         x.height * x.width >= kLeastPixels;
}

std::shared_ptr<Convolution> make_strassen_convolution(const ConvShape& shape, Direction direction,
                                                       ScratchLayout& scratch, Workers workers) {
  return std::make_shared<StrassenConvolution>(shape, direction, scratch, workers);
}

}  // namespace flatout::cpu

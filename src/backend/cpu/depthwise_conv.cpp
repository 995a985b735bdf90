// Depthwise convolution in all three directions. A task takes a chunk of the destination's lines,
// and reads the source through a table of pointers to its pixels. They lie in place or, after a
// prologue, in a ring that holds as many lines as the window has.

#include "backend/cpu/axis.h"
#include "backend/cpu/convolution.h"
#include "backend/cpu/simd/depthwise.h"
#include "backend/cpu/simd/layout.h"
#include "ops/conv.h"

namespace flatout::cpu {
namespace {

// A chunk sums in fp32, which bounds its length.
constexpr std::int64_t kMostChunkPixels = 2048;

class LineWalker {
 public:
  // `terms` is where the op has those of a prologue.
  LineWalker(const ConvShape& shape, Direction direction, int terms, ScratchLayout& scratch,
             Workers workers)
      : shape_(shape),
        terms_(terms),
        size_(shape.sliding.window.size),
        source_(direction == Direction::forward ? shape.x() : shape.y()),
        destination_(direction == Direction::forward ? shape.y() : shape.x()),
        downs_(axes_of(shape.sliding.window, direction, destination_.height)),
        acrosses_(axes_of(shape.sliding.window, direction, destination_.width)),
        zeros_(source_.channels),
        workers_(workers) {
    const std::int64_t lines = shape.batch * destination_.height;
    chunk_lines_ = std::min(divide_up(kMostChunkPixels, destination_.width),
                            divide_up(lines, workers.wanted_tasks()));
    most_chunks_ = divide_up(lines, chunk_lines_);
    std::int64_t longest = 0;
    for (const Axis& across : acrosses_) longest = std::max(longest, span_of(across));
    sources_ = scratch.add<const float*>(taps() * longest, workers.count());
    taps_ = scratch.add<std::int64_t>(taps(), workers.count());
    if (shape.before) rings_ = scratch.add(source_.width * channels(), size_ * workers.count());
  }

  std::int64_t taps() const { return size_ * size_; }
  std::int64_t channels() const { return source_.channels; }
  std::int64_t most_chunks() const { return most_chunks_; }

  // Calls visit(chunk, line, whether it is the chunk's first). Returns the number of chunks.
  template <class Visit>
  std::int64_t run(const KernelArgs& args, const float* source, const ChannelSums& sums,
                   const Visit& visit) const {
    const std::int64_t lines = args.step->samples * destination_.height;
    const std::int64_t chunks = divide_up(lines, chunk_lines_);
    workers_.run(chunks, [&](std::int64_t chunk, int worker) {
      const Range range{chunk * chunk_lines_, std::min(lines, (chunk + 1) * chunk_lines_)};
      sums.set_rows(args, chunk, range.size() * destination_.width);
      std::int64_t in_ring = 0;  // the end of the source's lines that have been there
      const auto line_at = [&](std::int64_t line) -> const float* {
        if (!shape_.before) return source + line * source_.width * channels();
        float* place = rings_.in(args, worker * size_ + line % size_);
        if (line >= in_ring) {
          shape_.read_through_prologue(args, terms_,
                                       {line * source_.width, (line + 1) * source_.width},
                                       {0, channels()}, place, channels());
          in_ring = line + 1;
        }
        return place;
      };
      for (std::int64_t line = range.begin; line < range.end; ++line) {
        for (const Axis& across : acrosses_) {
          DepthwiseLine located =
              locate(line, across, line_at, sources_.in(args, worker), taps_.in(args, worker));
          if (shape_.before && !shape_.is_cached())
            located.upcoming = source + in_ring * source_.width * channels();
          visit(chunk, located, line == range.begin && across.first == 0);
        }
      }
    });
    return chunks;
  }

 private:
  static Slide slide_of(const Axis& across) {
    const Slide whole{static_cast<int>(across.taps.size()), across.source_step};
    return has_kernel(whole) ? whole : Slide();
  }

  static std::int64_t span_of(const Axis& across) {
    const Slide slide = slide_of(across);
    return (round_up(across.count, depthwise_tile(across.count)) - 1) * slide.step + slide.taps;
  }

  // Fills a worker's tables. Rows of the window that lie in the padding are left out.
  template <class LineAt>
  DepthwiseLine locate(std::int64_t line, const Axis& across, const LineAt& line_at,
                       const float** sources, std::int64_t* taps) const {
    const std::int64_t y = line % destination_.height;
    const Axis& down = downs_[y % std::ssize(downs_)];
    DepthwiseLine located{.slide = slide_of(across),
                          .runs = 0,
                          .sources = sources,
                          .span = span_of(across),
                          .taps = taps,
                          .zeros = zeros_.data(),
                          .channels = channels(),
                          .pixels = across.count,
                          .offset = (line * destination_.width + across.first) * channels(),
                          .offset_step = across.step * channels(),
                          .is_cached = shape_.before.has_value() || shape_.is_cached(),
                          .results_are_cached = shape_.is_cached()};
    const std::int64_t spacing = across.source_step / located.slide.step;
    for (const Axis::Tap& row : down.taps) {
      const std::int64_t source_y = y / down.step * down.source_step + row.offset;
      if (source_y < 0 || source_y >= source_.height) continue;
      const float* start = line_at(line / destination_.height * source_.height + source_y);
      for (const Axis::Tap& tap : across.taps)
        *taps++ = (row.index * size_ + tap.index) * channels();
      for (std::size_t tap = 0; tap < across.taps.size(); tap += located.slide.taps) {
        point_along(start, across.taps[tap].offset, spacing, located.span,
                    sources + located.runs++ * located.span);
      }
    }
    return located;
  }

  void point_along(const float* line, std::int64_t x, std::int64_t spacing, std::int64_t count,
                   const float** sources) const {
    for (std::int64_t i = 0; i < count; ++i, x += spacing) {
      sources[i] = x >= 0 && x < source_.width ? line + x * channels() : zeros_.data();
    }
  }

  ConvShape shape_;
  int terms_;
  std::int64_t size_;  // of the window
  Image source_;
  Image destination_;
  std::vector<Axis> downs_;
  std::vector<Axis> acrosses_;
  std::vector<float> zeros_;
  Workers workers_;
  std::int64_t chunk_lines_ = 1;
  std::int64_t most_chunks_ = 1;
  Region<const float*> sources_;
  Region<std::int64_t> taps_;
  Region<float> rings_;
};

class DepthwiseConvolution final : public Convolution {
 public:
  DepthwiseConvolution(const ConvShape& shape, Direction direction, ScratchLayout& scratch,
                       Workers workers)
      : walker_(shape, direction, Conv::kTerms, scratch, workers),
        sums_(scratch, workers, walker_.channels(), walker_.most_chunks()) {}

  std::int64_t packed_floats() const override { return walker_.taps() * walker_.channels(); }
  const ChannelSums& sums() const override { return sums_; }

  void pack(const float* weight, float* packed) const override {
    transpose(weight, walker_.taps(), walker_.channels(), walker_.taps(), packed,
              walker_.channels());
  }

  std::int64_t run(const KernelArgs& args, const float* source,
                   const Epilogue& epilogue) const override {
    return walker_.run(
        args, source, sums_, [&](std::int64_t chunk, const DepthwiseLine& line, bool first) {
          Epilogue own = epilogue;
          own.sums = sums_.open(args, chunk);
          convolve_depthwise(line, static_cast<const float*>(args.packed), own, first);
        });
  }

 private:
  LineWalker walker_;
  ChannelSums sums_;
};

}  // namespace

std::shared_ptr<Convolution> make_depthwise_convolution(const ConvShape& shape, Direction direction,
                                                        ScratchLayout& scratch, Workers workers) {
  return std::make_shared<DepthwiseConvolution>(shape, direction, scratch, workers);
}

Kernel make_depthwise_weight_grad(const ConvShape& shape, Workers workers) {
  ScratchLayout scratch;
  const LineWalker walker(shape, Direction::forward, ConvWeightGrad::kTerms, scratch, workers);
  const std::int64_t weights = walker.taps() * walker.channels();
  const ChannelSums sums(scratch, workers, weights, walker.most_chunks());
  const Region<float> totals = scratch.add(weights);
  const auto enqueue = [=](const KernelArgs& args) {
    const std::int64_t chunks =
        walker.run(args, args.in(ConvWeightGrad::kX), sums,
                   [&](std::int64_t chunk, const DepthwiseLine& line, bool first) {
                     float* own = sums.open(args, chunk).first;
                     if (first) std::fill_n(own, weights, 0.0F);
                     add_depthwise_weight_grad(line, args.in(ConvWeightGrad::kDy), own);
                   });
    sums.total(args, chunks, totals.in(args));
    transpose(totals.in(args), walker.channels(), walker.taps(), walker.channels(), args.out(0),
              walker.taps());
  };
  return {enqueue, scratch.bytes()};
}

}  // namespace flatout::cpu

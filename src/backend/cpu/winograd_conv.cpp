// 3x3 and 5x5 convolutions of stride 1 by Winograd's method. A task transforms some patches,
// multiplies plane by plane and transforms back, so that the planes never travel to main memory.
// The data gradient is the same convolution with the window turned round.

#include <optional>

#include "backend/cpu/convolution.h"
#include "backend/cpu/simd/tiles.h"
#include "backend/cpu/simd/winograd.h"
#include "ops/conv.h"

namespace flatout::cpu {
namespace {

// While the weights stay in the second-level cache, few patches keep the planes there too. Beyond
// that, each task streams them in, and as many patches share the cost as fill this many rows of
// all the planes.
constexpr std::int64_t kCachedWeightFloats = 64 * 1024;
constexpr std::int64_t kFewPatches = 4 * kTileRows;
constexpr std::int64_t kManyRows = 256 * kTileRows;

Patches patches_of(const ConvShape& shape, Direction direction) {
  const Window& window = shape.sliding.window;
  if (direction == Direction::forward)
    return {shape.x(), shape.y(), window.size, shape.winograd_tile, window.padding};
  return {shape.y(), shape.x(), window.size, shape.winograd_tile, window.size - 1 - window.padding};
}

class WinogradConvolution final : public Convolution {
 public:
  WinogradConvolution(const ConvShape& shape, Direction direction, ScratchLayout& scratch,
                      Workers workers)
      : shape_(shape),
        direction_(direction),
        grid_(patches_of(shape, direction)),
        workers_(workers),
        depth_(grid_.input.channels),
        channels_(grid_.output.channels),
        input_row_(round_up(depth_, panel_.lanes)),
        weight_plane_(apart(depth_ * round_up(channels_, panel_.lanes))),
        cached_(grid_.planes() * depth_ * channels_ <= kCachedWeightFloats),
        zeros_(depth_) {
    const std::int64_t patches = shape.batch * grid_.per_sample();
    const std::int64_t most = cached_ ? kFewPatches : kManyRows / grid_.planes();
    chunk_patches_ = round_up(divide_up(patches, divide_up(patches, most)), kTileRows);
    const std::int64_t panels = divide_up(channels_, panel_.width);
    while (chunk_patches_ > kTileRows &&
           divide_up(patches, chunk_patches_) * panels < workers.count())
      chunk_patches_ -= kTileRows;
    const std::int64_t chunks = divide_up(patches, chunk_patches_);
    blocks_ = std::min(divide_up(workers.wanted_tasks(), chunks), panels);
    sums_.emplace(scratch, workers, channels_, chunks);
    inputs_ = scratch.add(grid_.planes() * apart(chunk_patches_ * input_row_),
                          blocks_ > 1 ? chunks : workers.count());
    products_ =
        scratch.add(grid_.planes() * apart(chunk_patches_ * kMostOutputChannels), workers.count());
  }

  std::int64_t packed_floats() const override { return grid_.planes() * weight_plane_; }
  const ChannelSums& sums() const override { return *sums_; }

  void pack(const float* weight, float* packed) const override {
    workers_.run_ranges(divide_up(channels_, panel_.width), grid_.planes() * depth_ * panel_.width,
                        [&](Range panels) {
                          for (std::int64_t panel = panels.begin; panel < panels.end; ++panel) {
                            const Range columns{panel * panel_.width,
                                                std::min(channels_, (panel + 1) * panel_.width)};
                            float* first = packed + columns.begin * depth_;
                            for (int tap = 0; tap < grid_.taps(); ++tap) {
                              pack_tap(
                                  shape_, direction_, weight,
                                  direction_ == Direction::forward ? tap : grid_.taps() - 1 - tap,
                                  columns, first + tap * weight_plane_);
                            }
                            transform_weights(grid_, first, weight_plane_,
                                              depth_ * round_up(columns.size(), panel_.lanes));
                          }
                        });
  }

  std::int64_t run(const KernelArgs& args, const float* source,
                   const Epilogue& epilogue) const override {
    const std::int64_t total = args.step->samples * grid_.per_sample();
    const std::int64_t chunks = divide_up(total, chunk_patches_);
    if (blocks_ > 1) share_inputs(args, source, total);
    workers_.run(chunks * blocks_, [&](std::int64_t task, int worker) {
      const std::int64_t chunk = task % chunks;
      const Range patches = patches_in(chunk, total);
      const Range block = part_of(channels_, blocks_, task / chunks, panel_.width);
      Epilogue own = epilogue;
      own.sums = sums_->open(args, chunk);
      if (block.begin == 0) {
        sums_->set_rows(args, chunk,
                        grid_.pixels_before(patches.end) - grid_.pixels_before(patches.begin));
      }
      const Planes inputs = input_planes(args, blocks_ > 1 ? chunk : worker);
      const Planes products{products_.in(args, worker), apart(chunk_patches_ * kMostOutputChannels),
                            kMostOutputChannels};
      if (blocks_ == 1) transform(args, source, patches, {0, depth_}, inputs);
      for (std::int64_t first = block.begin; first < block.end; first += kMostOutputChannels) {
        const Range columns{first, std::min(block.end, first + kMostOutputChannels)};
        const float* weights = static_cast<const float*>(args.packed) + first * depth_;
        for (int plane = 0; plane < grid_.planes(); ++plane) {
          multiply({inputs.data + plane * inputs.plane_stride, input_row_, 1,
                    weights + plane * weight_plane_, 0,
                    products.data + plane * products.plane_stride, products.row_stride,
                    patches.size(), round_up(columns.size(), panel_.lanes), depth_, false,
                    upcoming(weights, source, own, patches, total, columns, plane)});
        }
        transform_outputs(grid_, products, patches, columns, own);
      }
    });
    return chunks;
  }

 private:
  Range patches_in(std::int64_t chunk, std::int64_t total) const {
    return {chunk * chunk_patches_, std::min(total, (chunk + 1) * chunk_patches_)};
  }
  Planes input_planes(const KernelArgs& args, std::int64_t copy) const {
    return {inputs_.in(args, copy), apart(chunk_patches_ * input_row_), input_row_};
  }
  void transform(const KernelArgs& args, const float* source, Range patches, Range channels,
                 Planes planes) const {
    planes.data += channels.begin;
    transform_inputs(grid_, source,
                     shape_.prologue(shape_.before ? args.in(Conv::kTerms) : nullptr),
                     zeros_.data(), patches, channels, planes);
  }

  // Where several tasks take the same patches, those are transformed once, beforehand.
  void share_inputs(const KernelArgs& args, const float* source, std::int64_t total) const {
    constexpr std::int64_t kGrain = 16;
    const std::int64_t chunks = divide_up(total, chunk_patches_);
    const std::int64_t parts =
        std::min(divide_up(workers_.wanted_tasks(), chunks), divide_up(depth_, kGrain));
    workers_.run(chunks * parts, [&](std::int64_t task, int /*worker*/) {
      transform(args, source, patches_in(task / parts, total),
                part_of(depth_, parts, task % parts, kGrain), input_planes(args, task / parts));
    });
  }

  // The memory that follows one plane's product: the next plane's weights, and that plane's share
  // of the outputs and of the next task's inputs.
  UpcomingList upcoming(const float* weights, const float* source, const Epilogue& epilogue,
                        Range patches, std::int64_t total, Range columns, int plane) const {
    // Such small products on cached data take less time than working out what comes next.
    constexpr std::int64_t kSmallPlane = 1024;
    if (depth_ * channels_ <= kSmallPlane && shape_.is_cached()) return {};
    const int planes = grid_.planes();
    const bool last = plane + 1 == planes;
    const float* next =
        last ? weights + columns.size() * depth_ : weights + (plane + 1) * weight_plane_;
    const bool more = !cached_ && (!last || columns.end < channels_);
    const float* read = epilogue.gate != nullptr ? epilogue.gate : epilogue.residual;
    const Range later{patches.end, std::min(total, patches.end + chunk_patches_)};
    return {Upcoming{next, 0, more ? 1 : 0, depth_ * columns.size()},
            grid_.near(epilogue.destination, grid_.output, patches, columns, plane, planes),
            grid_.near(read, grid_.output, patches, columns, plane, planes),
            grid_.near(blocks_ == 1 && columns.end == channels_ ? source : nullptr, grid_.input,
                       later, {0, depth_}, plane, planes)};
  }

  ConvShape shape_;
  Direction direction_;
  Patches grid_;
  Workers workers_;
  PanelShape panel_ = panel_shape();
  std::int64_t depth_;
  std::int64_t channels_;
  std::int64_t input_row_;
  std::int64_t weight_plane_;
  bool cached_;
  std::vector<float> zeros_;
  std::int64_t chunk_patches_ = kTileRows;
  std::int64_t blocks_ = 1;  // of channels
  std::optional<ChannelSums> sums_;
  Region<float> inputs_;
  Region<float> products_;
};

}  // namespace

int best_winograd_tile(const ConvShape& shape) {
  // In multiplications: what it costs to bring a weight in, and to transform one element.
  constexpr std::int64_t kWeightCost = 20;
  constexpr std::int64_t kTransformCost = 12;
  constexpr std::int64_t kFewestChannels = 16;
  const Window& window = shape.sliding.window;
  const std::int64_t channels = shape.x().channels;
  if (shape.groups > 1 || (window.size != 3 && window.size != 5) || window.stride > 1 ||
      window.padding >= window.size || std::min(channels, shape.filters) < kFewestChannels) {
    return 0;
  }
  const std::int64_t pixels = shape.batch * shape.y().height * shape.y().width;
  std::int64_t least = shape.filters * shape.filter_length() * (pixels + kWeightCost);
  int best = 0;
  for (int tile = 2; window.size + tile - 1 <= 6; tile += 2) {
    const Patches grid{shape.x(), shape.y(), window.size, tile};
    const std::int64_t patches = shape.batch * grid.per_sample();
    const std::int64_t cost =
        grid.planes() * (channels * shape.filters * (patches + kWeightCost) +
                         patches * (channels + shape.filters) * kTransformCost);
    if (cost < least) best = tile;
    least = std::min(least, cost);
  }
  return best;
}

std::shared_ptr<Convolution> make_winograd_convolution(const ConvShape& shape, Direction direction,
                                                       ScratchLayout& scratch, Workers workers) {
  return std::make_shared<WinogradConvolution>(shape, direction, scratch, workers);
}

}  // namespace flatout::cpu

// The weight gradient of a Winograd convolution: in each plane, the product inputs^T . gradients
// over every patch of the batch, transformed back to taps once at the end.

#include "backend/cpu/convolution.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/tiles.h"
#include "backend/cpu/simd/winograd.h"
#include "ops/conv.h"

namespace flatout::cpu {
namespace {

constexpr std::int64_t kSlicePatches = 64;
// Larger blocks transform each patch fewer times, but their planes leave the cache.
constexpr std::int64_t kMostChannels = 128;
// Each split writes sums of its own, which are then added up. That costs as much as so many
// patches.
constexpr double kSplitPatches = 24;
constexpr std::int64_t kChannelBand = 16;  // channels that are finished together: a cache line

class WinogradWeightGrad {
 public:
  WinogradWeightGrad(const ConvShape& shape, ScratchLayout& scratch, Workers workers)
      : shape_(shape),
        grid_{shape.x(), shape.y(), shape.sliding.window.size, shape.winograd_tile,
              shape.sliding.window.padding},
        workers_(workers),
        channels_(grid_.input.channels),
        filters_(grid_.output.channels),
        channel_blocks_(divide_up(channels_, kMostChannels)),
        filter_blocks_(divide_up(filters_, kMostChannels)),
        splits_(workers.best_parts(
            channel_blocks_ * filter_blocks_,
            divide_up(shape.batch * grid_.per_sample(), kSlicePatches / 2),
            kSplitPatches / static_cast<double>(shape.batch * grid_.per_sample()))),
        sums_row_(round_up(filters_, panel_.lanes)),
        sums_plane_(apart(channels_ * sums_row_)),
        zeros_(std::max(channels_, filters_)),
        sums_(scratch.add(grid_.planes() * sums_plane_, splits_)),
        inputs_(scratch.add(grid_.planes() * apart(kSlicePatches * apart(kMostChannels)),
                            workers.count())),
        gradients_(
            scratch.add(grid_.planes() * apart(kSlicePatches * kMostChannels), workers.count())) {}

  void operator()(const KernelArgs& args) const {
    const std::int64_t patches = args.step->samples * grid_.per_sample();
    const std::int64_t splits = std::min(splits_, patches);
    const std::int64_t blocks = channel_blocks_ * filter_blocks_;
    workers_.run(splits * blocks, [&](std::int64_t task, int worker) {
      accumulate(args, worker, part_of(patches, splits, task / blocks),
                 part_of(channels_, channel_blocks_, task % channel_blocks_, kChannelBand),
                 part_of(filters_, filter_blocks_, task % blocks / channel_blocks_, panel_.width),
                 sums_.in(args, task / blocks));
    });
    if (splits > 1) {
      workers_.run_ranges(grid_.planes() * sums_plane_, 1, [&](Range floats) {
        for (std::int64_t split = 1; split < splits; ++split)
          add_to(sums_.in(args, split) + floats.begin, floats.size(),
                 sums_.in(args) + floats.begin);
      });
    }
    workers_.run(divide_up(channels_, kChannelBand), [&](std::int64_t band, int /*worker*/) {
      finish_band(args, {band * kChannelBand, std::min(channels_, (band + 1) * kChannelBand)});
    });
  }

 private:
  void accumulate(const KernelArgs& args, int worker, Range patches, Range channels, Range filters,
                  float* sums) const {
    const std::int64_t input_row = apart(channels.size());
    const std::int64_t columns = round_up(filters.size(), panel_.lanes);
    const Planes inputs{inputs_.in(args, worker), apart(kSlicePatches * input_row), input_row};
    const Planes gradients{gradients_.in(args, worker), apart(kSlicePatches * columns),
                           panel_.width};
    sums += channels.begin * sums_row_ + filters.begin;
    const std::int64_t slices = divide_up(patches.size(), kSlicePatches);
    for (std::int64_t index = 0; index < slices; ++index) {
      const Range part = part_of(patches.size(), slices, index);
      const Range slice{patches.begin + part.begin, patches.begin + part.end};
      transform_inputs(grid_, args.in(ConvWeightGrad::kX),
                       shape_.prologue(args.in(ConvWeightGrad::kTerms)), zeros_.data(), slice,
                       channels, inputs);
      transform_output_gradients(grid_, args.in(ConvWeightGrad::kDy), zeros_.data(), slice, filters,
                                 gradients);
      const Range next{slice.end, std::min(patches.end, slice.end + slice.size())};
      for (int plane = 0; plane < grid_.planes(); ++plane) {
        const UpcomingList upcoming{grid_.near(args.in(ConvWeightGrad::kX), grid_.input, next,
                                               channels, plane, grid_.planes()),
                                    grid_.near(args.in(ConvWeightGrad::kDy), grid_.output, next,
                                               filters, plane, grid_.planes())};
        multiply({inputs.data + plane * inputs.plane_stride, 1, input_row,
                  gradients.data + plane * gradients.plane_stride, 0, sums + plane * sums_plane_,
                  sums_row_, channels.size(), columns, slice.size(), index > 0, upcoming});
      }
    }
  }

  void finish_band(const KernelArgs& args, Range channels) const {
    const std::int64_t count = channels.size() * sums_row_;
    float* total = sums_.in(args) + channels.begin * sums_row_;
    transform_weight_gradients(grid_, total, sums_plane_, count);
    for (int tap = 0; tap < grid_.taps(); ++tap) {
      transpose(total + tap * sums_plane_, sums_row_, channels.size(), filters_,
                args.out(0) + tap * channels_ + channels.begin, grid_.taps() * channels_);
    }
  }

  ConvShape shape_;
  Patches grid_;
  Workers workers_;
  PanelShape panel_ = panel_shape();
  std::int64_t channels_;
  std::int64_t filters_;
  // A task is one block of channels, block of filters and split of the patches.
  std::int64_t channel_blocks_;
  std::int64_t filter_blocks_;
  std::int64_t splits_;
  std::int64_t sums_row_;
  std::int64_t sums_plane_;
  std::vector<float> zeros_;
  Region<float> sums_;
  Region<float> inputs_;
  Region<float> gradients_;
};

}  // namespace

Kernel make_winograd_weight_grad(const ConvShape& shape, Workers workers) {
  ScratchLayout scratch;
  const WinogradWeightGrad gradient(shape, scratch, workers);
  return {gradient, scratch.bytes()};
}

}  // namespace flatout::cpu

// The weight gradient as the product patches^T . dy, whose depth is every pixel of the batch.
// Vectors run along the filters, so a layer with three input channels wastes no lanes; the sums
// come out transposed, and are turned round at the end.

#include "backend/cpu/convolution.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/tiles.h"
#include "ops/conv.h"

namespace flatout::cpu {
namespace {

// Both operands are copied a slice of pixels at a time, because in place their rows lie a power of
// two apart and would evict each other. A slice of each stays in the second-level cache.
constexpr std::int64_t kSlicePixels = 128;
constexpr std::int64_t kMostFilters = 256;
constexpr std::int64_t kStripColumns = 96;
constexpr std::int64_t kStripStride = kStripColumns + kPatchSlack;
// Below this, copying dy once more for another part of the columns costs more than a few percent.
constexpr std::int64_t kLeastPartColumns = 384;
// Each split writes sums of its own, which are then added up. That costs as much as so many pixels.
constexpr double kSplitPixels = 24;
constexpr std::int64_t kColumnBand = 16;  // columns that are finished together: a cache line

class DirectWeightGrad {
 public:
  DirectWeightGrad(const ConvShape& shape, ScratchLayout& scratch, Workers workers)
      : shape_(shape),
        sliding_(shape.sliding),
        groups_(shape.groups),
        filters_(shape.group_filters()),
        columns_(shape.filter_length()),
        sample_pixels_(sliding_.output_height * sliding_.output_width),
        workers_(workers),
        blocks_(divide_up(filters_, kMostFilters)),
        parts_(std::clamp<std::int64_t>(columns_ / kLeastPartColumns, 1,
                                        divide_up(workers.wanted_tasks(), groups_ * blocks_))),
        splits_(workers.best_parts(
            groups_ * blocks_ * parts_, divide_up(shape.batch * sample_pixels_, kSlicePixels),
            kSplitPixels / static_cast<double>(shape.batch * sample_pixels_))),
        sums_stride_(round_up(filters_, panel_.lanes)),
        sums_(scratch.add(columns_ * sums_stride_, splits_ * groups_)),
        panels_(scratch.add(kSlicePixels * kMostFilters, workers.count())),
        strips_(scratch.add(kSlicePixels * kStripStride, workers.count())) {}

  void operator()(const KernelArgs& args) const {
    const std::int64_t pixels = args.step->samples * sample_pixels_;
    const std::int64_t splits = std::min(splits_, pixels);
    workers_.run(splits * groups_ * blocks_ * parts_, [&](std::int64_t task, int worker) {
      const std::int64_t split = task / (groups_ * blocks_ * parts_);
      const std::int64_t group = task / (blocks_ * parts_) % groups_;
      accumulate(args, worker, group, part_of(pixels, splits, split),
                 part_of(filters_, blocks_, task / parts_ % blocks_, panel_.width),
                 part_of(columns_, parts_, task % parts_, kStripColumns / 2),
                 sums_.in(args, group * splits_ + split));
    });

    const std::int64_t bands = divide_up(columns_, kColumnBand);
    workers_.run_ranges(groups_ * bands, kColumnBand * filters_ * splits, [&](Range range) {
      for (std::int64_t band = range.begin; band < range.end; ++band) {
        finish_band(args, splits, band / bands, band % bands * kColumnBand);
      }
    });
  }

 private:
  void finish_band(const KernelArgs& args, std::int64_t splits, std::int64_t group,
                   std::int64_t first) const {
    const std::int64_t count = std::min(kColumnBand, columns_ - first);
    const auto sums = [&](std::int64_t split) {
      return sums_.in(args, group * splits_ + split) + first * sums_stride_;
    };
    for (std::int64_t split = 1; split < splits; ++split)
      add_to(sums(split), count * sums_stride_, sums(0));
    transpose(sums(0), sums_stride_, count, filters_,
              args.out(0) + group * filters_ * columns_ + first, columns_);
  }

  // Only a 1x1 layer does so little with each element of x that fetching it shows.
  Upcoming upcoming_strip(const float* x, Range pixels, Range columns) const {
    if (sliding_.window != Window() || groups_ > 1) return {};
    return {x + pixels.begin * columns_ + columns.begin, columns_, pixels.size(),
            std::min(columns.size(), kStripColumns)};
  }

  void accumulate(const KernelArgs& args, int worker, std::int64_t group, Range pixels,
                  Range filters, Range columns, float* sums) const {
    const float* x = args.in(ConvWeightGrad::kX);
    const float* x_end =
        x + args.step->samples * sliding_.height * sliding_.width * sliding_.channels;
    const float* dy = args.in(ConvWeightGrad::kDy) + group * filters_ + filters.begin;
    const std::int64_t dy_stride = groups_ * filters_;
    float* panels = panels_.in(args, worker);
    float* strip = strips_.in(args, worker);
    const std::int64_t slices = divide_up(pixels.size(), kSlicePixels);
    for (std::int64_t index = 0; index < slices; ++index) {
      const Range part = part_of(pixels.size(), slices, index);
      const Range slice{pixels.begin + part.begin, pixels.begin + part.end};
      const Range next{slice.end, std::min(pixels.end, slice.end + kSlicePixels)};
      pack_rows(dy + slice.begin * dy_stride, dy_stride, slice.size(), filters.size(), panels);
      for (std::int64_t first = columns.begin; first < columns.end; first += kStripColumns) {
        const Range run{first, std::min(columns.end, first + kStripColumns)};
        if (shape_.has_prologue()) {
          shape_.read_through_prologue(args, ConvWeightGrad::kTerms, slice, run, strip,
                                       kStripStride);
        } else if (groups_ == 1) {
          gather_patches(sliding_, x, x_end, slice, run, strip, kStripStride);
        } else {
          gather_group_patches(sliding_, part_of(sliding_.channels, groups_, group), x, x_end,
                               slice, run, strip, kStripStride);
        }
        Product product{strip,        1,          kStripStride,
                        panels,       0,          sums + first * sums_stride_ + filters.begin,
                        sums_stride_, run.size(), round_up(filters.size(), panel_.lanes),
                        slice.size(), index > 0};
        product.upcoming[0] = run.end < columns.end
                                  ? upcoming_strip(x, slice, {run.end, columns.end})
                                  : upcoming_strip(x, next, columns);
        const Range rows = part_of(next.size(), divide_up(columns.size(), kStripColumns),
                                   (first - columns.begin) / kStripColumns);
        product.upcoming[1] = {dy + (next.begin + rows.begin) * dy_stride, dy_stride, rows.size(),
                               filters.size()};
        multiply(product);
      }
    }
  }

  ConvShape shape_;
  Sliding sliding_;
  std::int64_t groups_;
  std::int64_t filters_;  // of a group
  std::int64_t columns_;  // of a patch
  std::int64_t sample_pixels_;
  Workers workers_;
  PanelShape panel_ = panel_shape();
  // A task is one group, block of its filters, part of the columns and split of the pixels.
  std::int64_t blocks_;
  std::int64_t parts_;
  std::int64_t splits_;
  std::int64_t sums_stride_;
  Region<float> sums_;
  Region<float> panels_;
  Region<float> strips_;
};

}  // namespace

Kernel make_direct_weight_grad(const ConvShape& shape, Workers workers) {
  ScratchLayout scratch;
  const DirectWeightGrad gradient(shape, scratch, workers);
  return {gradient, scratch.bytes()};
}

}  // namespace flatout::cpu

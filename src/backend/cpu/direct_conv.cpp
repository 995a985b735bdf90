// Convolution as a matrix product whose left rows are read where they lie, through a table of
// pointers: one for each pixel and tap, with a row of zeros standing in for padding.

#include <optional>

#include "backend/cpu/axis.h"
#include "backend/cpu/convolution.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/tiles.h"
#include "ops/conv.h"

namespace flatout::cpu {
namespace {

constexpr std::int64_t kMostChunkRows = 32 * kTileRows;
// A task's weights should stay in a second-level cache of 512 KiB beside the rows passing through.
constexpr std::int64_t kBlockFloats = 48 * 1024;
// With fewer channels, a tap is too short to be worth a pointer, and whole patches are copied.
constexpr std::int64_t kFewestIndirectChannels = 8;

// Forward, one lattice covers the destination. A data gradient with stride s has s x s of them,
// each with only the taps that reach it, so that no zeros are multiplied.
struct Lattice {
  Axis down;
  Axis across;
  std::int64_t packed_offset = 0;

  int taps() const { return static_cast<int>(down.taps.size() * across.taps.size()); }
  std::int64_t pixels() const { return down.count * across.count; }
};

class DirectConvolution final : public Convolution {
 public:
  DirectConvolution(const ConvShape& shape, Direction direction, ScratchLayout& scratch,
                    Workers workers)
      : shape_(shape),
        direction_(direction),
        workers_(workers),
        source_(direction == Direction::forward ? shape.x() : shape.y()),
        destination_(direction == Direction::forward ? shape.y() : shape.x()),
        group_sources_(source_.channels / shape.groups),
        group_destinations_(destination_.channels / shape.groups),
        copies_patches_(direction == Direction::forward && shape.groups == 1 &&
                        (source_.channels < kFewestIndirectChannels || shape.has_prologue())) {
    int most_taps = 1;
    for (const Axis& down : axes_of(shape_.sliding.window, direction, destination_.height)) {
      for (const Axis& across : axes_of(shape_.sliding.window, direction, destination_.width)) {
        const Lattice& lattice = lattices_.emplace_back(Lattice{down, across, packed_floats_});
        packed_floats_ += shape.groups * group_floats(lattice);
        most_taps = std::max(most_taps, lattice.taps());
      }
    }
    choose_tasks(shape.batch, most_taps * group_sources_);

    std::int64_t most_chunks = 0;
    for (const Lattice& lattice : lattices_) {
      most_chunks += divide_up(shape.batch * lattice.pixels(), chunk_rows_);
    }
    sums_.emplace(scratch, workers, destination_.channels, most_chunks);
    zeros_.resize(source_.channels);
    sources_ = scratch.add<const float*>(chunk_rows_ * most_taps, workers.count());
    offsets_ = scratch.add<std::int64_t>(chunk_rows_, workers.count());
    if (copies_patches_) patches_ = scratch.add(chunk_rows_ * patch_stride(), workers.count());
  }

  std::int64_t packed_floats() const override { return packed_floats_; }
  const ChannelSums& sums() const override { return *sums_; }

  void pack(const float* weight, float* packed) const override {
    for (const Lattice& lattice : lattices_) {
      if (lattice.taps() == 0) continue;
      workers_.run_ranges(shape_.groups * group_panels(), depth_of(lattice) * panel_.width,
                          [&](Range panels) {
                            for (std::int64_t panel = panels.begin; panel < panels.end; ++panel) {
                              pack_panel(lattice, panel / group_panels(),
                                         panel % group_panels() * panel_.width, weight, packed);
                            }
                          });
    }
  }

  std::int64_t run(const KernelArgs& args, const float* source,
                   const Epilogue& epilogue) const override {
    std::int64_t first_chunk = 0;
    for (const Lattice& lattice : lattices_) {
      const std::int64_t pixels = args.step->samples * lattice.pixels();
      const std::int64_t chunks = divide_up(pixels, chunk_rows_);
      // Neighbouring tasks share their weights.
      workers_.run(chunks * blocks_ * group_sets_, [&](std::int64_t task, int worker) {
        const std::int64_t chunk = task % chunks;
        const Range rows{chunk * chunk_rows_, std::min(pixels, (chunk + 1) * chunk_rows_)};
        const Range channels =
            part_of(group_destinations_, blocks_, task / chunks % blocks_, panel_.width);
        const Range groups = part_of(shape_.groups, group_sets_, task / chunks / blocks_);
        ConvBlock block = locate(lattice, rows, source, args, worker);
        block.channels = channels.size();
        block.is_cached = shape_.is_cached();
        if (chunk + 1 == chunks)
          block.next_floats =
              std::min(channels.size(), group_destinations_ - channels.end) * depth_of(lattice);
        Epilogue own = epilogue;
        own.sums = sums_->open(args, first_chunk + chunk);
        if (task < chunks) sums_->set_rows(args, first_chunk + chunk, rows.size());
        for (std::int64_t group = groups.begin; group < groups.end; ++group) {
          block.source_offset = group * group_sources_;
          block.panels =
              static_cast<const float*>(args.packed) + panel_offset(lattice, group, channels.begin);
          block.first_channel = group * group_destinations_ + channels.begin;
          convolve_block(block, own);
        }
      });
      first_chunk += chunks;
    }
    return first_chunk;
  }

 private:
  std::int64_t depth_of(const Lattice& lattice) const { return lattice.taps() * group_sources_; }
  std::int64_t group_panels() const { return divide_up(group_destinations_, panel_.width); }
  std::int64_t group_floats(const Lattice& lattice) const {
    return depth_of(lattice) * round_up(group_destinations_, panel_.lanes);
  }
  std::int64_t panel_offset(const Lattice& lattice, std::int64_t group, std::int64_t first) const {
    return lattice.packed_offset + group * group_floats(lattice) + first * depth_of(lattice);
  }
  std::int64_t patch_stride() const { return shape_.sliding.patch_length() + kPatchSlack; }

  void choose_tasks(std::int64_t batch, std::int64_t depth) {
    const std::int64_t pixels = batch * lattices_.front().pixels();
    const std::int64_t block_panels =
        std::max<std::int64_t>(1, kBlockFloats / (depth * panel_.width));
    blocks_ = divide_up(group_panels(), block_panels);
    group_sets_ =
        divide_up(shape_.groups, std::max<std::int64_t>(1, block_panels / group_panels()));
    // Copied rows should leave the cache to the weights.
    const std::int64_t most_rows =
        copies_patches_
            ? std::clamp<std::int64_t>(kBlockFloats / depth, 8 * kTileRows, kMostChunkRows)
            : kMostChunkRows;
    const std::int64_t chunks = std::max(divide_up(pixels, most_rows),
                                         divide_up(workers_.wanted_tasks(), blocks_ * group_sets_));
    chunk_rows_ = round_up(divide_up(pixels, chunks), kTileRows);
  }

  void pack_panel(const Lattice& lattice, std::int64_t group, std::int64_t first,
                  const float* weight, float* packed) const {
    const Range columns{first, std::min(group_destinations_, first + panel_.width)};
    float* to = packed + panel_offset(lattice, group, first);
    weight += group * shape_.group_filters() * shape_.filter_length();
    for (const Axis::Tap& down : lattice.down.taps) {
      for (const Axis::Tap& across : lattice.across.taps) {
        pack_tap(shape_, direction_, weight, down.index * shape_.sliding.window.size + across.index,
                 columns, to);
        to += group_sources_ * round_up(columns.size(), panel_.lanes);
      }
    }
  }

  // Fills this worker's tables for some pixels of a lattice.
  ConvBlock locate(const Lattice& lattice, Range pixels, const float* source,
                   const KernelArgs& args, int worker) const {
    const float** sources = sources_.in(args, worker);
    std::int64_t* offsets = offsets_.in(args, worker);
    const int rows = static_cast<int>(pixels.size());
    float* patches = patches_.in(args, worker);
    const std::int64_t image_floats = source_.height * source_.width * source_.channels;
    if (shape_.has_prologue()) {
      shape_.read_through_prologue(args, Conv::kTerms, pixels, {0, source_.channels}, patches,
                                   patch_stride());
    } else if (copies_patches_) {
      gather_patches(shape_.sliding, source, source + args.step->samples * image_floats, pixels,
                     {0, shape_.sliding.patch_length()}, patches, patch_stride());
    }

    if (copies_patches_ || shape_.sliding.window == Window()) {
      // Both the sources and the results lie evenly apart.
      const std::int64_t step = copies_patches_ ? patch_stride() : source_.channels;
      const float* first = copies_patches_ ? patches : source + pixels.begin * step;
      const std::int64_t channels = destination_.channels;
      for (int row = 0; row < round_up(rows, kTileRows); ++row) {
        const int own = std::min(row, rows - 1);
        sources[row] = first + own * step;
        offsets[row] = (pixels.begin + own) * channels;
      }
      return {sources, 1, copies_patches_ ? shape_.sliding.patch_length() : group_sources_, offsets,
              rows};
    }
    const int segments = lattice.taps();
    const Axis& down = lattice.down;
    const Axis& across = lattice.across;
    std::int64_t sample = pixels.begin / lattice.pixels();
    std::int64_t y = pixels.begin / across.count % down.count;
    std::int64_t x = pixels.begin % across.count;
    for (int row = 0; row < round_up(rows, kTileRows); ++row) {
      const float** entry = sources + (row - row % kTileRows) * segments + row % kTileRows;
      const std::int64_t line = sample * destination_.height + down.first + y * down.step;
      offsets[row] =
          (line * destination_.width + across.first + x * across.step) * destination_.channels;
      point_at_taps(lattice, source + sample * image_floats, y, x, entry);
      if (row + 1 >= rows) continue;  // the last tile is filled out with copies of the last row
      if (++x < across.count) continue;
      x = 0;
      if (++y < down.count) continue;
      y = 0;
      ++sample;
    }
    return {sources, segments, group_sources_, offsets, rows};
  }

  void point_at_taps(const Lattice& lattice, const float* image, std::int64_t y, std::int64_t x,
                     const float** entry) const {
    for (const Axis::Tap& down : lattice.down.taps) {
      const std::int64_t line = y * lattice.down.source_step + down.offset;
      for (const Axis::Tap& across : lattice.across.taps) {
        const std::int64_t column = x * lattice.across.source_step + across.offset;
        const bool inside =
            line >= 0 && line < source_.height && column >= 0 && column < source_.width;
        *entry =
            inside ? image + (line * source_.width + column) * source_.channels : zeros_.data();
        entry += kTileRows;
      }
    }
  }

  ConvShape shape_;
  Direction direction_;
  Workers workers_;
  Image source_;
  Image destination_;
  std::int64_t group_sources_;  // channels
  std::int64_t group_destinations_;
  bool copies_patches_;
  PanelShape panel_ = panel_shape();
  std::vector<Lattice> lattices_;
  std::int64_t packed_floats_ = 0;
  std::int64_t blocks_ = 1;  // of a group's channels
  std::int64_t group_sets_ = 1;
  std::int64_t chunk_rows_ = kTileRows;
  std::vector<float> zeros_;
  std::optional<ChannelSums> sums_;
  Region<const float*> sources_;
  Region<std::int64_t> offsets_;
  Region<float> patches_;
};

}  // namespace

void pack_tap(const ConvShape& shape, Direction direction, const float* weight, int tap,
              Range columns, float* panel) {
  const std::int64_t channels = shape.group_channels();
  const std::int64_t filter_length = shape.filter_length();
  const float* first = weight + tap * channels;
  if (direction == Direction::data_gradient) {
    pack_rows(first + columns.begin, filter_length, shape.group_filters(), columns.size(), panel);
    return;
  }
  const std::int64_t width = round_up(columns.size(), panel_shape().lanes);
  if (columns.size() < width) std::fill_n(panel, channels * width, 0.0F);
  transpose(first + columns.begin * filter_length, filter_length, columns.size(), channels, panel,
            width);
}

std::shared_ptr<Convolution> make_direct_convolution(const ConvShape& shape, Direction direction,
                                                     ScratchLayout& scratch, Workers workers) {
  return std::make_shared<DirectConvolution>(shape, direction, scratch, workers);
}

}  // namespace flatout::cpu

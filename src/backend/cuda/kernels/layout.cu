#include <numeric>

#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/exchange.h"
#include "ops/layout.h"

namespace flatout::cuda {
namespace {

// Between a narrow tensor and some channels of a wide one.
struct ChannelCopy {
  RowGrid grid;  // over the narrow one
  std::int64_t wide_channels;
  std::int64_t first_channel;
  bool into_wide;
  const void* from;
  void* to;
};

template <class T, int V>
__global__ void copy_channels(ChannelCopy work) {
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const std::int64_t narrow = grid.index(row);
    const std::int64_t wide = (row * work.wide_channels + work.first_channel) / V + grid.vector();
    Vector<T, V>::load(work.from, work.into_wide ? narrow : wide)
        .store(work.to, work.into_wide ? wide : narrow);
  }
}

Enqueue channel_copy(Gpu& gpu, const TensorType& wide, Range channels, int input, bool into_wide) {
  const RowGrid grid(gpu, wide.with_channels(channels.size()),
                     std::gcd(wide.channels(), std::gcd(channels.begin, channels.end)));
  const auto kernel = FLATOUT_VARIANTS(copy_channels)[grid.variant];
  return [=, &gpu](const KernelArgs& args) {
    launch(
        gpu, kernel, grid.blocks,
        {grid.at(args), wide.channels(), channels.begin, into_wide, args.in(input), args.out(0)});
  };
}

Kernel concat(const Concat& /*op*/, const Signature& node, Gpu& gpu) {
  std::vector<Enqueue> copies;
  Range channels;
  for (int position = 0; position < node.inputs.size(); ++position) {
    channels = {channels.end, channels.end + node.inputs[position].channels()};
    copies.push_back(channel_copy(gpu, node.outputs[0], channels, position, true));
  }
  return {[copies](const KernelArgs& args) {
    for (const Enqueue& copy : copies) copy(args);
  }};
}

Kernel slice(const ChannelSlice& op, const Signature& node, Gpu& gpu) {
  return {channel_copy(gpu, node.inputs[0], op.channels, 0, false)};
}

struct Transposing {
  const StepValues* step;
  std::int64_t rows;  // of each sample's matrix, before
  std::int64_t columns;
  const void* from;
  void* to;
};

template <class T>
__global__ void transpose_samples(Transposing work) {
  const std::int64_t length = work.rows * work.columns;
  for (std::int64_t i = first_item(); i < work.step->samples * length; i += item_stride()) {
    const std::int64_t within = i % length;
    static_cast<T*>(work.to)[i] = static_cast<const T*>(
        work.from)[i - within + within % work.rows * work.columns + within / work.rows];
  }
}

template <class OpType>
Kernel flatten(const OpType& /*op*/, const Signature& node, Gpu& gpu) {
  constexpr bool kForward = std::is_same_v<OpType, Flatten>;
  const TensorType map = kForward ? node.inputs[0] : node.outputs[0];
  const auto kernel = FLATOUT_TYPES(transpose_samples)[type_index(map.dtype)];
  return {[=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, map.elements()),
           {args.step, kForward ? map.sample_pixels() : map.channels(),
            kForward ? map.channels() : map.sample_pixels(), args.in(0), args.out(0)});
  }};
}

template <class OpType>
Kernel copy_whole(const OpType& /*op*/, const Signature& node, Gpu& gpu) {
  const auto enqueue = [&gpu, type = node.outputs[0]](const KernelArgs& args) {
    if (args.out(0) != args.in(0)) gpu.copy(args.out(0), args.in(0), type.bytes());
    if (std::is_same_v<OpType, PadRows>) clear_unfilled_rows(gpu, type, args.out(0), args);
  };
  return {enqueue, 0, {{0, 0}}};
}

struct Clearing {
  const StepValues* step;
  std::int64_t rows;
  std::int64_t row_words;
  std::uint16_t* words;
};

__global__ void clear_tail(Clearing work) {
  for (std::int64_t i = work.step->samples * work.row_words + first_item();
       i < work.rows * work.row_words; i += item_stride()) {
    work.words[i] = 0;
  }
}

}  // namespace

void clear_unfilled_rows(Gpu& gpu, const TensorType& type, void* tensor, const KernelArgs& args) {
  if (args.whole_batch) return;
  // Few blocks, because a batch is seldom short by much.
  const std::int64_t words = type.bytes() / 2;
  launch(gpu, clear_tail, blocks_for(gpu, std::min<std::int64_t>(words / 16, 128 * kThreads)),
         {args.step, type.shape[0], words / type.shape[0], static_cast<std::uint16_t*>(tensor)});
}

void add_layout_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, concat, gpu);
  add_kernel(table, slice, gpu);
  add_kernel(table, flatten<Flatten>, gpu);
  add_kernel(table, flatten<FlattenGrad>, gpu);
  add_kernel(table, copy_whole<Reshape>, gpu);
  add_kernel(table, copy_whole<PadRows>, gpu);
}

}  // namespace flatout::cuda

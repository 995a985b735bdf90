#include "backend/cuda/kernels/pixel_terms.cuh"
#include "ops/space_to_depth.h"

namespace flatout::cuda {
namespace {

struct Blocks {
  Blocking blocking;
  int height;  // of the source
  int width;
  int channels;

  Blocks(const Blocking& into, const Shape& source)
      : blocking(into),
        height(static_cast<int>(source[1])),
        width(static_cast<int>(source[2])),
        channels(static_cast<int>(source[3])) {}

  // Steps through the elements of one block, and says where each lies in the source.
  struct Cursor {
    int sample, top, left;
    int y, x, c;  // within the block
  };
  __device__ Cursor cursor_at(int element) const {
    const int block = element / blocking.channels;
    const int pixel = element % blocking.channels / channels;
    return {block / (blocking.rows * blocking.columns),
            block / blocking.columns % blocking.rows * blocking.side - blocking.margin,
            block % blocking.columns * blocking.side - blocking.margin,
            pixel / blocking.side,
            pixel % blocking.side,
            element % blocking.channels % channels};
  }
  __device__ void advance(Cursor& at) const {
    if (++at.c < channels) return;
    at.c = 0;
    if (++at.x < blocking.side) return;
    at.x = 0;
    ++at.y;
  }
  // -1 for padding.
  __device__ int source_of(const Cursor& at) const {
    const int y = at.top + at.y;
    const int x = at.left + at.x;
    if (at.y >= blocking.side || y < 0 || y >= height || x < 0 || x >= width) return -1;
    return ((at.sample * height + y) * width + x) * channels + at.c;
  }
};

struct Normalizing {
  const StepValues* step;
  std::int64_t sample_elements;
  Blocks blocks;
  PixelTerms terms;
  const std::uint8_t* pixels;
  void* result;
};

constexpr int kLanes = 8;

template <class T>
__global__ void normalize_blocks(Normalizing work) {
  const std::int64_t vectors = work.step->samples * work.sample_elements / kLanes;
  for (std::int64_t index = first_item(); index < vectors; index += item_stride()) {
    Blocks::Cursor at = work.blocks.cursor_at(static_cast<int>(index * kLanes));
    Vector<T, kLanes> result{};
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      const int source = work.blocks.source_of(at);
      // Unconditional, so that the eight loads wait for memory together.
      const float value = work.terms.apply(work.pixels[source < 0 ? 0 : source], at.c);
      result.set(lane, source < 0 ? 0 : value);
      work.blocks.advance(at);
    }
    result.store(work.result, index);
  }
}

Kernel normalize_to_blocks(const NormalizeToBlocks& op, const Signature& node, Gpu& gpu) {
  const auto kernel = FLATOUT_TYPES(normalize_blocks)[type_index(node.outputs[0].dtype)];
  return {[&gpu, kernel, y = node.outputs[0], blocks = Blocks(op.blocking, node.inputs[0].shape),
           terms = PixelTerms(op.normalize)](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, y.elements() / kLanes),
           {args.step, y.sample_elements(), blocks, terms, args.in<std::uint8_t>(0), args.out(0)});
  }};
}

struct Rearranging {
  Blocks blocks;
  std::int64_t elements;  // of the blocks
  bool into_blocks;
  const void* from;
  void* to;
};

template <class T>
__global__ void rearrange_filters(Rearranging work) {
  for (std::int64_t i = first_item(); i < work.elements; i += item_stride()) {
    const int source = work.blocks.source_of(work.blocks.cursor_at(static_cast<int>(i)));
    if (work.into_blocks) {
      store<T>(work.to, i, source < 0 ? 0 : load<T>(work.from, source));
    } else if (source >= 0) {
      store<T>(work.to, source, load<T>(work.from, i));
    }
  }
}

template <class OpType>
Kernel rearrange(const OpType& op, const Signature& node, Gpu& gpu) {
  constexpr bool kInto = std::is_same_v<OpType, FiltersToBlocks>;
  const TensorType& filters = kInto ? node.inputs[0] : node.outputs[0];
  const std::int64_t elements = (kInto ? node.outputs[0] : node.inputs[0]).elements();
  const auto kernel = FLATOUT_TYPES(rearrange_filters)[type_index(filters.dtype)];
  return {[=, &gpu, blocks = Blocks(op.blocking, filters.shape)](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, elements),
           {blocks, elements, kInto, args.in(0), args.out(0)});
  }};
}

}  // namespace

void add_space_to_depth_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, normalize_to_blocks, gpu);
  add_kernel(table, rearrange<FiltersToBlocks>, gpu);
  add_kernel(table, rearrange<FiltersFromBlocks>, gpu);
}

}  // namespace flatout::cuda

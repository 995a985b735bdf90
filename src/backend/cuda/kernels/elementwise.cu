#include "backend/cuda/kernels/pixel_terms.cuh"
#include "ops/dropout.h"
#include "ops/dropout_mask.h"
#include "ops/elementwise.h"
#include "ops/local_response_norm.h"

namespace flatout::cuda {
namespace {

struct Normalizing {
  const StepValues* step;
  std::int64_t sample_elements;
  unsigned channels;
  PixelTerms terms;
  const void* pixels;
  void* result;
};

template <class T, int V>
__global__ void normalize_pixels(Normalizing work) {
  const std::int64_t vectors = work.step->samples * work.sample_elements / V;
  for (std::int64_t index = first_item(); index < vectors; index += item_stride()) {
    const auto pixels = Vector<std::uint8_t, V>::load(work.pixels, index);
    unsigned c = static_cast<unsigned>(index * V) % work.channels;
    Vector<T, V> result{};
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      result.set(lane, work.terms.apply(pixels[lane], c));
      c = c + 1 < work.channels ? c + 1 : 0;
    }
    result.store(work.result, index);
  }
}

Kernel normalize(const Normalize& op, const Signature& node, Gpu& gpu) {
  const TensorType y = node.outputs[0];
  const int width = vector_width(y.dtype, y.sample_elements());
  const auto kernel = FLATOUT_VARIANTS(normalize_pixels)[variant_index(y.dtype, width)];
  return {[=, &gpu, terms = PixelTerms(op)](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, y.elements() / width),
           {args.step, y.sample_elements(), static_cast<unsigned>(y.channels()), terms, args.in(0),
            args.out(0)});
  }};
}

struct Dropping {
  const StepValues* step;
  std::int64_t sample_elements;
  float rate;
  std::uint64_t stream;
  bool whole_samples;
  const void* x;
  void* y;
};

template <class T>
__global__ void drop_values(Dropping work) {
  const DropoutMask mask(work.rate, work.stream, work.step->random_key);
  const std::int64_t first = work.step->first_row * work.sample_elements;
  for (std::int64_t i = first_item(); i < work.step->samples * work.sample_elements;
       i += item_stride()) {
    store<T>(work.y, i,
             load<T>(work.x, i) *
                 mask.factor(work.whole_samples ? (first + i) / work.sample_elements : first + i));
  }
}

Kernel dropout(const Dropout& op, const Signature& node, Gpu& gpu) {
  const TensorType y = node.outputs[0];
  const auto kernel = FLATOUT_TYPES(drop_values)[type_index(y.dtype)];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, y.elements()),
           {args.step, y.sample_elements(), op.rate, op.stream, op.whole_samples, args.in(0),
            args.out(0)});
  };
  return {enqueue, 0, {{0, 0}}};
}

struct Responding {
  const StepValues* step;
  std::int64_t sample_elements;
  int channels;
  int below;
  int above;
  LocalResponse response;
  const void* x;
  const void* dy;  // null in the forward direction
  void* result;
};

template <class T>
__global__ void respond_locally(Responding work) {
  const LocalResponse& response = work.response;
  const float alpha = response.alpha / static_cast<float>(response.size);
  for (std::int64_t i = first_item(); i < work.step->samples * work.sample_elements;
       i += item_stride()) {
    const auto own = static_cast<int>(i % work.channels);
    const std::int64_t row = i - own;
    const auto base_at = [&](int centre) {
      float squares = 0;
      for (int c = std::max(centre - work.below, 0);
           c <= std::min(centre + work.above, work.channels - 1); ++c) {
        squares += load<T>(work.x, row + c) * load<T>(work.x, row + c);
      }
      return response.k + alpha * squares;
    };
    const float gain = powf(base_at(own), -response.beta);
    if (work.dy == nullptr) {
      store<T>(work.result, i, load<T>(work.x, i) * gain);
      continue;
    }
    float through_others = 0;
    for (int c = std::max(own - work.above, 0); c <= std::min(own + work.below, work.channels - 1);
         ++c) {
      through_others += load<T>(work.dy, row + c) * load<T>(work.x, row + c) *
                        powf(base_at(c), -response.beta - 1);
    }
    store<T>(work.result, i,
             load<T>(work.dy, i) * gain -
                 2 * alpha * response.beta * load<T>(work.x, i) * through_others);
  }
}

template <class OpType>
Kernel local_response(const OpType& op, const Signature& node, Gpu& gpu) {
  const TensorType y = node.outputs[0];
  const auto kernel = FLATOUT_TYPES(respond_locally)[type_index(y.dtype)];
  return {[=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, y.elements()),
           {args.step, y.sample_elements(), static_cast<int>(y.channels()), op.response.below(),
            op.response.above(), op.response, args.in(0), args.in(LocalResponseNormGrad::kDy),
            args.out(0)});
  }};
}

}  // namespace

void add_elementwise_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, normalize, gpu);
  add_kernel(table, dropout, gpu);
  add_kernel(table, local_response<LocalResponseNorm>, gpu);
  add_kernel(table, local_response<LocalResponseNormGrad>, gpu);
}

}  // namespace flatout::cuda

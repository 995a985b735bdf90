#include "backend/cuda/kernels/common.cuh"
#include "ops/dropout.h"
#include "ops/dropout_mask.h"
#include "ops/elementwise.h"
#include "ops/local_response_norm.h"

namespace flatout::cuda {
namespace {

constexpr int kMostChannels = 4;

struct Normalizing {
  const StepValues* step;
  std::int64_t sample_elements;
  unsigned channels;
  float factor[kMostChannels];
  float offset[kMostChannels];
  const void* pixels;
  void* result;
};

template <class T, int V>
__global__ void normalize_pixels(Normalizing work) {
  const std::int64_t vectors = work.step->samples * work.sample_elements / V;
  for (std::int64_t index = first_item(); index < vectors; index += item_stride()) {
    const auto pixels = Vector<std::uint8_t, V>::load(work.pixels, index);
    unsigned c = static_cast<unsigned>(index * V) % work.channels;
    Vector<T, V> result;
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      result.set(lane, pixels[lane] * work.factor[c] + work.offset[c]);
      c = c + 1 < work.channels ? c + 1 : 0;
    }
    result.store(work.result, index);
  }
}

Kernel normalize(const Normalize& op, const Signature& node, Gpu& gpu) {
  const TensorType y = node.outputs[0];
  if (y.channels() > kMostChannels) throw CudaError("images have 4 channels at most");
  const int width = vector_width(y.dtype, y.sample_elements());
  const auto kernel = FLATOUT_VARIANTS(normalize_pixels)[variant_index(y.dtype, width)];
  return {[=, &gpu](const KernelArgs& args) {
    Normalizing work{args.step,  y.sample_elements(), static_cast<unsigned>(y.channels()), {}, {},
                     args.in(0), args.out(0)};
    for (unsigned c = 0; c < work.channels; ++c) {
      work.factor[c] = 1 / (255 * op.deviation[c]);
      work.offset[c] = -op.mean[c] / op.deviation[c];
    }
    launch(gpu, kernel, blocks_for(gpu, y.elements() / width), work);
  }};
}

struct Conversion {
  std::int64_t vectors;
  bool widens;
  const void* from;
  void* to;
};

template <class From, class To, int V>
__device__ void convert_vector(const Conversion& work, std::int64_t index) {
  const auto values = Vector<From, V>::load(work.from, index);
  Vector<To, V> result;
#pragma unroll
  for (int lane = 0; lane < V; ++lane) result.set(lane, values[lane]);
  result.store(work.to, index);
}

template <class T, int V>
__global__ void convert_values(Conversion work) {
  for (std::int64_t index = first_item(); index < work.vectors; index += item_stride()) {
    if (work.widens) {
      convert_vector<T, float, V>(work, index);
    } else {
      convert_vector<float, T, V>(work, index);
    }
  }
}

Kernel cast(const Cast& op, const Signature& node, Gpu& gpu) {
  const bool widens = op.dtype == DType::f32;
  return {[&gpu, widens, half = widens ? node.inputs[0] : node.outputs[0]](const KernelArgs& args) {
    convert(gpu, half, widens, args.in(0), args.out(0));
  }};
}

struct Dropping {
  const StepValues* step;
  std::int64_t sample_elements;
  float rate;
  std::uint64_t stream;
  const void* x;
  void* y;
};

template <class T>
__global__ void drop_values(Dropping work) {
  const DropoutMask mask(work.rate, work.stream, work.step->random_key);
  const std::int64_t first = work.step->first_row * work.sample_elements;
  for (std::int64_t i = first_item(); i < work.step->samples * work.sample_elements;
       i += item_stride()) {
    store<T>(work.y, i, load<T>(work.x, i) * mask.factor(first + i));
  }
}

Kernel dropout(const Dropout& op, const Signature& node, Gpu& gpu) {
  const TensorType y = node.outputs[0];
  const auto kernel = FLATOUT_TYPES(drop_values)[type_index(y.dtype)];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, y.elements()),
           {args.step, y.sample_elements(), op.rate, op.stream, args.in(0), args.out(0)});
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

void convert(Gpu& gpu, const TensorType& half, bool widens, const void* from, void* to) {
  const int width = vector_width(half.dtype, half.elements());
  const std::int64_t vectors = half.elements() / width;
  launch(gpu, FLATOUT_VARIANTS(convert_values)[variant_index(half.dtype, width)],
         blocks_for(gpu, vectors), {vectors, widens, from, to});
}

void add_elementwise_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, normalize, gpu);
  add_kernel(table, cast, gpu);
  add_kernel(table, dropout, gpu);
  add_kernel(table, local_response<LocalResponseNorm>, gpu);
  add_kernel(table, local_response<LocalResponseNormGrad>, gpu);
}

}  // namespace flatout::cuda

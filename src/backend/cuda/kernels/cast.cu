#include "backend/cuda/kernels/common.cuh"
#include "ops/cast_many.h"
#include "ops/elementwise.h"

namespace flatout::cuda {
namespace {

template <class T, int V>
__device__ void convert_vector(bool widens, const void* from, void* to, std::int64_t index) {
  const auto copy = [&](auto values, auto result) {
#pragma unroll
    for (int lane = 0; lane < V; ++lane) result.set(lane, values[lane]);
    result.store(to, index);
  };
  if (widens) {
    copy(Vector<T, V>::load(from, index), Vector<float, V>{});
  } else {
    copy(Vector<float, V>::load(from, index), Vector<T, V>{});
  }
}

struct Conversion {
  std::int64_t vectors;
  bool widens;
  const void* from;
  void* to;
};

template <class T, int V>
__global__ void convert_values(Conversion work) {
  for (std::int64_t index = first_item(); index < work.vectors; index += item_stride())
    convert_vector<T, V>(work.widens, work.from, work.to, index);
}

Kernel cast(const Cast& op, const Signature& node, Gpu& gpu) {
  const bool widens = op.dtype == DType::f32;
  return {[&gpu, widens, half = widens ? node.inputs[0] : node.outputs[0]](const KernelArgs& args) {
    convert(gpu, half, widens, args.in(0), args.out(0));
  }};
}

constexpr int kLanes = 8;
constexpr std::int64_t kRunElements = 4 * kLanes * kThreads;

struct Run {
  const void* from;
  void* to;
  std::int64_t elements;
};

struct Runs {
  const Run* runs;
  bool widens;
};

// A block for each run.
template <class T>
__global__ void convert_runs(Runs work) {
  const Run run = work.runs[blockIdx.x];
  for (std::int64_t index = threadIdx.x; index < run.elements / kLanes; index += kThreads)
    convert_vector<T, kLanes>(work.widens, run.from, run.to, index);
  const std::int64_t last = run.elements / kLanes * kLanes + threadIdx.x;
  if (last < run.elements) convert_vector<T, 1>(work.widens, run.from, run.to, last);
}

Kernel cast_many(const CastMany& op, const Signature& node, Gpu& gpu) {
  const bool widens = op.dtype == DType::f32;
  const DType from = node.inputs[0].dtype;
  const auto kernel = FLATOUT_TYPES(convert_runs)[type_index(widens ? from : op.dtype)];
  return {[=, &gpu, outputs = node.outputs,
           list = std::make_shared<DeviceList>()](const KernelArgs& args) {
    std::vector<Run> runs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      for (std::int64_t first = 0; first < outputs[i].elements(); first += kRunElements) {
        runs.push_back({args.in<std::byte>(i) + first * size_of(from),
                        args.out<std::byte>(i) + first * size_of(op.dtype),
                        std::min(kRunElements, outputs[i].elements() - first)});
      }
    }
    launch(gpu, kernel, static_cast<unsigned>(runs.size()), {list->holding(gpu, runs), widens});
  }};
}

}  // namespace

void convert(Gpu& gpu, const TensorType& half, bool widens, const void* from, void* to) {
  const int width = vector_width(half.dtype, half.elements());
  const std::int64_t vectors = half.elements() / width;
  launch(gpu, FLATOUT_VARIANTS(convert_values)[variant_index(half.dtype, width)],
         blocks_for(gpu, vectors), {vectors, widens, from, to});
}

void add_cast_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, cast, gpu);
  add_kernel(table, cast_many, gpu);
}

}  // namespace flatout::cuda

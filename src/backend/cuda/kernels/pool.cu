// Each thread makes whole results, gradients too, so that nothing needs atomics.

#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/bins.h"
#include "ops/norm_pool.h"
#include "ops/pool.h"

namespace flatout::cuda {
namespace {

struct Extent {
  int height;
  int width;

  explicit Extent(const TensorType& type)
      : height(type.shape.size() == 4 ? static_cast<int>(type.shape[1]) : 1),
        width(type.shape.size() == 4 ? static_cast<int>(type.shape[2]) : 1) {}

  struct Place {
    int sample, y, x;
  };
  __device__ Place place_of(int row) const {
    return {row / (height * width), row / width % height, row % width};
  }
  __device__ int row_at(int sample, int y, int x) const {
    return (sample * height + y) * width + x;
  }
};

// The outputs, along one axis, whose window may hold `input`.
__device__ Range windows_over(int input, const Window& window, int outputs) {
  const int reach = input + window.padding;
  return {reach < window.size ? 0 : (reach - window.size) / window.stride + 1,
          std::min(reach / window.stride + 1, outputs)};
}

struct MaxPooling {
  RowGrid grid;  // over the result
  Window window;
  Extent input;
  Extent pooled;
  NormTensors norm;  // empty without batch norm
  const void* x;
  void* winners;
  const void* dy = nullptr;
  void* result = nullptr;
  void* picked = nullptr;
  Clamp clamp = Clamp::none;
};

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 2) pick_largest(MaxPooling work) {
  const RowGrid& grid = work.grid;
  const Window& window = work.window;
  if (grid.is_idle()) return;
  const bool normalises = work.norm.scale != nullptr;
  NormTerms<V> terms{};
  if (normalises) terms.load(work.norm, grid);
  float order[V];  // batch norm keeps, reverses or flattens it
#pragma unroll
  for (int lane = 0; lane < V; ++lane) {
    order[lane] = !normalises || terms.factor[lane] > 0 ? 1.0F
                  : terms.factor[lane] < 0              ? -1.0F
                                                        : 0.0F;
  }
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const Extent::Place place = work.pooled.place_of(row);
    const int top = place.y * window.stride - window.padding;
    const int left = place.x * window.stride - window.padding;
    float best[V] = {};
    int winner[V] = {};
    bool first = true;
    for (int y = std::max(top, 0); y < std::min(top + window.size, work.input.height); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + window.size, work.input.width); ++x) {
        const auto values =
            Vector<T, V>::load(work.x, grid.index(work.input.row_at(place.sample, y, x)));
#pragma unroll
        for (int lane = 0; lane < V; ++lane) {
          const float value = values[lane];
          if (!first && !(value * order[lane] > best[lane] * order[lane]) && value == value)
            continue;
          best[lane] = value;
          winner[lane] = (y - top) * window.size + x - left;
        }
        first = false;
      }
    }
    Vector<T, V> result{};
    Vector<T, V> picked{};
    Vector<std::uint8_t, V> winners;
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      result.set(lane,
                 apply_clamp(normalises ? terms.apply(lane, best[lane]) : best[lane], work.clamp));
      picked.set(lane, best[lane]);
      winners.lanes[lane] = static_cast<std::uint8_t>(winner[lane]);
    }
    result.store(work.result, grid.index(row));
    winners.store(work.winners, grid.index(row));
    if (normalises) picked.store(work.picked, grid.index(row));
  }
}

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 2) return_to_winners(MaxPooling work) {
  const RowGrid& grid = work.grid;
  const Window& window = work.window;
  if (grid.is_idle()) return;
  const bool normalises = work.norm.scale != nullptr;
  NormTerms<V> terms{};
  if (normalises) terms.load(work.norm, grid);
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const Extent::Place place = work.input.place_of(row);
    const Range down = windows_over(place.y, window, work.pooled.height);
    const Range across = windows_over(place.x, window, work.pooled.width);
    Vector<T, V> result{};
    if (normalises) result = Vector<T, V>::load(work.x, grid.index(row));
    float sums[V] = {};
    for (auto y = static_cast<int>(down.begin); y < down.end; ++y) {
      for (auto x = static_cast<int>(across.begin); x < across.end; ++x) {
        const int tap = (place.y + window.padding - y * window.stride) * window.size + place.x +
                        window.padding - x * window.stride;
        const std::int64_t index = grid.index(work.pooled.row_at(place.sample, y, x));
        const auto winners = Vector<std::uint8_t, V>::load(work.winners, index);
        const auto dy = Vector<T, V>::load(work.dy, index);
#pragma unroll
        for (int lane = 0; lane < V; ++lane)
          sums[lane] += winners.lanes[lane] == tap ? dy[lane] : 0;
      }
    }
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      result.set(lane, normalises ? terms.apply(lane, result[lane], sums[lane]) : sums[lane]);
    }
    result.store(work.result, grid.index(row));
  }
}

template <class OpType>
Kernel max_pool(const OpType& op, const Signature& node, Gpu& gpu) {
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(pick_largest)[grid.variant];
  return {[=, &gpu, input = Extent(node.inputs[0]),
           pooled = Extent(node.outputs[0])](const KernelArgs& args) {
    NormTensors norm;
    if constexpr (std::is_same_v<OpType, NormMaxPool>) norm = forward_norm(args, op.epsilon);
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), op.window, input, pooled, norm, args.in(0), args.out(OpType::kWinners),
            nullptr, args.out(OpType::kY), args.out(NormMaxPool::kPicked), op.clamp});
  }};
}

template <class OpType>
Kernel max_pool_grad(const OpType& op, const Signature& node, Gpu& gpu) {
  constexpr bool kNormalises = std::is_same_v<OpType, NormMaxPoolGrad>;
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(return_to_winners)[grid.variant];
  Kernel result{[=, &gpu, input = Extent(node.outputs[0]),
                 pooled = Extent(node.inputs[OpType::kDy])](const KernelArgs& args) {
    NormTensors norm;
    if constexpr (kNormalises) norm = backward_norm(args, op.epsilon);
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), op.window, input, pooled, norm, args.in(NormMaxPoolGrad::kX),
            args.inputs[OpType::kWinners], args.in(OpType::kDy), args.out(0)});
  }};
  if (kNormalises) result.in_place = {{NormMaxPoolGrad::kX, 0}};
  return result;
}

struct Averaging {
  RowGrid grid;  // over the result
  Extent from;
  Extent to;
  Bins down;
  Bins across;
  bool backward;
  const void* source;
  void* result;
};

// The places of the source, along one axis, that may count towards one of the result.
__device__ Range sources_of(int place, const Bins& bins, bool backward) {
  if (!backward) return bins[place].inside;
  if (bins.window) return windows_over(place, *bins.window, static_cast<int>(bins.outputs));
  return {place * bins.outputs / bins.inputs, divide_up((place + 1) * bins.outputs, bins.inputs)};
}

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 2) average_bins(Averaging work) {
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const Extent::Place place = work.to.place_of(row);
    const Range down = sources_of(place.y, work.down, work.backward);
    const Range across = sources_of(place.x, work.across, work.backward);
    float sums[V] = {};
    for (auto y = static_cast<int>(down.begin); y < down.end; ++y) {
      const auto height = static_cast<float>(work.down[work.backward ? y : place.y].divisor);
      for (auto x = static_cast<int>(across.begin); x < across.end; ++x) {
        const float area =
            height * static_cast<float>(work.across[work.backward ? x : place.x].divisor);
        const auto values =
            Vector<T, V>::load(work.source, grid.index(work.from.row_at(place.sample, y, x)));
#pragma unroll
        for (int lane = 0; lane < V; ++lane) sums[lane] += values[lane] * (1 / area);
      }
    }
    Vector<T, V> result{};
#pragma unroll
    for (int lane = 0; lane < V; ++lane) result.set(lane, sums[lane]);
    result.store(work.result, grid.index(row));
  }
}

// A global pool is an adaptive one with a single bin.
template <class OpType, bool kBackward>
Kernel average_pool(const OpType& op, const Signature& node, Gpu& gpu) {
  std::optional<Window> window;
  if constexpr (std::is_same_v<OpType, AveragePool> || std::is_same_v<OpType, AveragePoolGrad>) {
    window = op.window;
  }
  const Extent from(node.inputs[0]);
  const Extent to(node.outputs[0]);
  const Extent large = kBackward ? to : from;
  const Extent pooled = kBackward ? from : to;
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(average_bins)[grid.variant];
  return {[=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args),
            from,
            to,
            {window, large.height, pooled.height},
            {window, large.width, pooled.width},
            kBackward,
            args.in(0),
            args.out(0)});
  }};
}

}  // namespace

void add_pool_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, max_pool<MaxPool>, gpu);
  add_kernel(table, max_pool<NormMaxPool>, gpu);
  add_kernel(table, max_pool_grad<MaxPoolGrad>, gpu);
  add_kernel(table, max_pool_grad<NormMaxPoolGrad>, gpu);
  add_kernel(table, average_pool<AveragePool, false>, gpu);
  add_kernel(table, average_pool<AdaptiveAveragePool, false>, gpu);
  add_kernel(table, average_pool<AveragePoolGrad, true>, gpu);
  add_kernel(table, average_pool<GlobalAveragePoolGrad, true>, gpu);
}

}  // namespace flatout::cuda

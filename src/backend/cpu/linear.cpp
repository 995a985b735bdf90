#include "ops/linear.h"

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/rows.h"
#include "backend/cpu/simd/tiles.h"

// At small batches these products are bound by reading the weights, so all three use them as they
// lie. Only inference on larger batches packs them.

namespace flatout::cpu {
namespace {

// Fewer multiply-adds than this take less time than handing them to another thread.
constexpr std::int64_t kSmallestTask = 100'000;
// Up to here there is too little reuse to pay for copying an operand.
constexpr std::int64_t kFewRows = 2 * kTileRows;

// The product with its left matrix copied to `room`. Layers are often a power of two wide, and rows
// that lie so far apart evict each other from the cache.
Product with_left_in(float* room, Product product) {
  const bool transposed = product.left_depth_stride != 1;
  std::int64_t& stride = transposed ? product.left_depth_stride : product.left_row_stride;
  const std::int64_t length = transposed ? product.rows : product.depth;
  copy_rows(product.left, stride, transposed ? product.depth : product.rows, length, room,
            apart(length));
  product.left = room;
  stride = apart(length);
  return product;
}

std::int64_t task_count(Workers workers, std::int64_t multiply_adds) {
  return std::clamp<std::int64_t>(multiply_adds / kSmallestTask, 1, workers.wanted_tasks());
}

Kernel as_convolution(const Linear& op, const ConvShape& shape, Workers workers) {
  ScratchLayout scratch;
  const auto convolution = make_direct_convolution(shape, Direction::forward, scratch, workers);
  const auto enqueue = [=, clamp = op.clamp](const KernelArgs& args) {
    convolution->run(args, args.in(Linear::kX),
                     {.destination = args.out(0), .bias = args.in(Linear::kBias), .clamp = clamp});
  };
  return {enqueue, scratch.bytes(), {}, packing_of(convolution, Linear::kWeight)};
}

Kernel linear(const Linear& op, const Signature& node, Workers workers) {
  // Blocks of x stay in the second-level cache, and four weight rows in the first.
  constexpr std::int64_t kMostSamples = 48;
  constexpr std::int64_t kMostDepth = 1024;
  constexpr std::int64_t kGrain = 16;
  const std::int64_t features = node.inputs[Linear::kX].sample_elements();
  const std::int64_t outputs = node.outputs[0].channels();
  // A packed copy of a larger layer would show in the memory.
  constexpr std::int64_t kMostPackedWeights = 2'000'000;
  if (const std::int64_t batch = node.outputs[0].shape[0];
      op.has_lasting_weight && batch > 2 * kFewRows && features * outputs <= kMostPackedWeights)
    return as_convolution(op, {Window(), 1, {batch, 1, 1, features}, {batch, 1, 1, outputs}},
                          workers);
  ScratchLayout scratch;
  const Region<float> room = scratch.add(kMostSamples * apart(kMostDepth), workers.count());
  const auto enqueue = [=, clamp = op.clamp](const KernelArgs& args) {
    const std::int64_t samples = args.step->samples;
    const std::int64_t down = divide_up(samples, kMostSamples);
    const std::int64_t across =
        std::min(divide_up(task_count(workers, samples * features * outputs), down),
                 divide_up(outputs, kGrain));
    const std::int64_t slices = divide_up(features, kMostDepth);
    workers.run(down * across, [&](std::int64_t task, int worker) {
      const Range rows = part_of(samples, down, task % down);
      const Range columns = part_of(outputs, across, task / down, kGrain);
      float* y = args.out(0);
      for (std::int64_t slice = 0; slice < slices; ++slice) {
        const Range depth = part_of(features, slices, slice, kGrain);
        const Product product{args.in(Linear::kX) + rows.begin * features + depth.begin,
                              features,
                              1,
                              args.in(Linear::kWeight) + columns.begin * features + depth.begin,
                              features,
                              y + rows.begin * outputs + columns.begin,
                              outputs,
                              rows.size(),
                              columns.size(),
                              depth.size(),
                              slice > 0};
        multiply_transposed(rows.size() > kFewRows ? with_left_in(room.in(args, worker), product)
                                                   : product);
      }
      finish_rows({.destination = y, .bias = args.in(Linear::kBias), .clamp = clamp}, y, outputs,
                  rows, columns);
    });
  };
  return {enqueue, scratch.bytes()};
}

// Shares a product with an unpacked right matrix among the workers.
class BlockedProduct {
 public:
  BlockedProduct(ScratchLayout& scratch, Workers workers)
      : workers_(workers),
        panels_(scratch.add(kMostDepth * kMostColumns, workers.count())),
        strips_(scratch.add(apart(kStripRows) * apart(kMostDepth), workers.count())) {}

  void run(const KernelArgs& args, const Product& whole) const {
    const std::int64_t tasks = task_count(workers_, whole.rows * whole.columns * whole.depth);
    const bool few_rows = whole.rows <= kFewRows;
    const std::int64_t fewest_across = divide_up(whole.columns, kMostColumns);
    const std::int64_t down =
        std::clamp<std::int64_t>(whole.rows / kLeastRows, 1, divide_up(tasks, fewest_across));
    const std::int64_t across =
        std::clamp(divide_up(tasks, down), fewest_across, divide_up(whole.columns, kGrain));
    const std::int64_t slices = divide_up(whole.depth, few_rows ? kUnpackedDepth : kMostDepth);
    workers_.run(down * across, [&](std::int64_t task, int worker) {
      const Range rows = part_of(whole.rows, down, task / across, kTileRows);
      const Range columns = part_of(whole.columns, across, task % across, kGrain);
      Product block = whole;
      block.rows = rows.size();
      block.columns = columns.size();
      block.result += rows.begin * whole.result_stride + columns.begin;
      for (std::int64_t slice = 0; slice < slices; ++slice) {
        const Range depth = part_of(whole.depth, slices, slice);
        block.left =
            whole.left + rows.begin * whole.left_row_stride + depth.begin * whole.left_depth_stride;
        block.right = whole.right + depth.begin * whole.right_stride + columns.begin;
        block.depth = depth.size();
        block.accumulate = slice > 0;
        if (few_rows) {
          multiply(block);
          continue;
        }
        block.upcoming[0] = {
            whole.right + std::min(depth.end, whole.depth - 1) * whole.right_stride + columns.begin,
            whole.right_stride, std::min(depth.size(), whole.depth - depth.end), columns.size()};
        multiply_copies(block, panels_.in(args, worker), strips_.in(args, worker));
      }
    });
  }

 private:
  static void multiply_copies(Product block, float* panels, float* strip) {
    pack_rows(block.right, block.right_stride, block.depth, block.columns, panels);
    block.right = panels;
    block.right_stride = 0;
    for (std::int64_t first = 0; first < block.rows; first += kStripRows) {
      Product part = block;
      part.left += first * block.left_row_stride;
      part.result += first * block.result_stride;
      part.rows = std::min(kStripRows, block.rows - first);
      multiply(with_left_in(strip, part));
      block.upcoming = {};
    }
  }

  static constexpr std::int64_t kStripRows = 16 * kTileRows;
  static constexpr std::int64_t kMostDepth = 64;
  static constexpr std::int64_t kUnpackedDepth = 16;
  static constexpr std::int64_t kMostColumns = 512;
  static constexpr std::int64_t kLeastRows = 48;
  static constexpr std::int64_t kGrain = 64;

  Workers workers_;
  Region<float> panels_;
  Region<float> strips_;
};

Kernel linear_data_grad(const LinearDataGrad& /*op*/, const Signature& node, Workers workers) {
  const std::int64_t features = node.outputs[0].sample_elements();
  const std::int64_t outputs = node.inputs[LinearDataGrad::kDy].channels();
  ScratchLayout scratch;
  const BlockedProduct product(scratch, workers);
  const auto enqueue = [=](const KernelArgs& args) {
    product.run(args, {args.in(LinearDataGrad::kDy), outputs, 1, args.in(LinearDataGrad::kWeight),
                       features, args.out(0), features, args.step->samples, features, outputs});
  };
  return {enqueue, scratch.bytes()};
}

Kernel weight_grad(const LinearWeightGrad& op, const Signature& node, Workers workers) {
  const std::int64_t rows = node.inputs[LinearWeightGrad::kX].shape[0];
  const std::int64_t features = node.outputs[0].sample_elements();
  const std::int64_t outputs = node.outputs[0].shape[0];
  ScratchLayout scratch;
  const BlockedProduct product(scratch, workers);
  const auto enqueue = [=](const KernelArgs& args) {
    product.run(
        args, {args.in(LinearWeightGrad::kDy), 1, outputs, args.in(LinearWeightGrad::kX), features,
               args.out(0), features, outputs, features, op.every_row ? rows : args.step->samples});
  };
  return {enqueue, scratch.bytes()};
}

}  // namespace

void add_linear_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, linear);
  add_kernel(table, workers, linear_data_grad);
  add_kernel(table, workers, weight_grad);
}

}  // namespace flatout::cpu

#include "ops/pool.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/rows.h"
#include "backend/cpu/simd/windows.h"

namespace flatout::cpu {
namespace {

Kernel max_pool(const MaxPool& op, const Signature& node, Workers workers) {
  const Sliding sliding(op.window, node.inputs[0].shape, node.outputs[0].shape);
  return {[=, relu = op.relu](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * sliding.output_height,
                       sliding.output_width * sliding.patch_length(), [&](Range lines) {
                         for (std::int64_t line = lines.begin; line < lines.end; ++line) {
                           max_pool_line(sliding, relu, args.in(0), nullptr, line,
                                         args.out(MaxPool::kY),
                                         args.out<std::uint8_t>(MaxPool::kWinners));
                         }
                       });
  }};
}

Kernel max_pool_grad(const MaxPoolGrad& op, const Signature& node, Workers workers) {
  const Sliding sliding(op.window, op.x_shape, node.inputs[MaxPoolGrad::kDy].shape);
  return {[=](const KernelArgs& args) {
    workers.run_ranges(
        args.step->samples * sliding.height, sliding.width * sliding.channels, [&](Range lines) {
          for (std::int64_t line = lines.begin; line < lines.end; ++line) {
            const std::int64_t length = sliding.width * sliding.channels;
            std::fill_n(args.out(0) + line * length, length, 0.0F);
            add_won_gradients(sliding, args.in(MaxPoolGrad::kDy), nullptr,
                              args.in<std::uint8_t>(MaxPoolGrad::kWinners), line, args.out(0));
          }
        });
  }};
}

void divide(const float* from, std::int64_t count, std::int64_t divisor, float* to) {
  for (std::int64_t i = 0; i < count; ++i) to[i] = from[i] / static_cast<float>(divisor);
}

Kernel global_average_pool(const GlobalAveragePool& /*op*/, const Signature& node,
                           Workers workers) {
  const std::int64_t channels = node.inputs[0].channels();
  const std::int64_t pixels = node.inputs[0].sample_pixels();
  ScratchLayout scratch;
  const Region<float> sums = scratch.add(2 * channels, workers.count());
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run(args.step->samples, [&](std::int64_t sample, int worker) {
      float* own = sums.in(args, worker);
      finish_rows({.summing = Summing::plain, .sums = {.first = own, .second = own + channels}},
                  args.in(0), channels, {sample * pixels, (sample + 1) * pixels}, {0, channels});
      divide(own, channels, pixels, args.out(0) + sample * channels);
    });
  };
  return {enqueue, scratch.bytes()};
}

Kernel global_average_pool_grad(const GlobalAveragePoolGrad& /*op*/, const Signature& node,
                                Workers workers) {
  const std::int64_t channels = node.outputs[0].channels();
  const std::int64_t pixels = node.outputs[0].sample_pixels();
  return {[=](const KernelArgs& args) {
    workers.run(args.step->samples, [&](std::int64_t sample, int /*worker*/) {
      float* first = args.out(0) + sample * pixels * channels;
      divide(args.in(0) + sample * channels, channels, pixels, first);
      for (std::int64_t pixel = 1; pixel < pixels; ++pixel) {
        std::copy_n(first, channels, first + pixel * channels);
      }
    });
  }};
}

}  // namespace

void add_pool_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, max_pool);
  add_kernel(table, workers, max_pool_grad);
  add_kernel(table, workers, global_average_pool);
  add_kernel(table, workers, global_average_pool_grad);
}

}  // namespace flatout::cpu

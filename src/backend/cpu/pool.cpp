#include "ops/pool.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/max_pool.h"
#include "ops/bins.h"

namespace flatout::cpu {
namespace {

Kernel max_pool(const MaxPool& op, const Signature& node, Workers workers) {
  const Sliding sliding(op.window, node.inputs[0].shape, node.outputs[0].shape);
  return {[=](const KernelArgs& args) {
    auto* winners = op.needs_winners ? args.out<std::uint8_t>(MaxPool::kWinners) : nullptr;
    workers.run_ranges(args.step->samples * sliding.output_height,
                       sliding.output_width * sliding.patch_length(), [&](Range lines) {
                         for (std::int64_t line = lines.begin; line < lines.end; ++line) {
                           max_pool_line(sliding, op.clamp, args.in(0), nullptr, line,
                                         args.out(MaxPool::kY), winners);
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
            collect_won_gradients(sliding, args.in(MaxPoolGrad::kDy), nullptr,
                                  args.in<std::uint8_t>(MaxPoolGrad::kWinners), line, args.out(0));
          }
        });
  }};
}

// An average pool as a list of terms, which is the same for every sample.
class Averages {
 public:
  Averages(const std::optional<Window>& window, const Shape& x, const Shape& y)
      : down_{window, x[1], y[1]}, across_{window, x[2], y[2]}, channels_(x[3]) {}

  // Calls visit(offset in x, offset in y, weight) for the pixels that meet in one line of y.
  template <class Visit>
  void for_each_term(std::int64_t line, const Visit& visit) const {
    const Bins::Bin rows = down_[line % down_.outputs];
    const std::int64_t top = line / down_.outputs * down_.inputs;
    for (std::int64_t pixel = 0; pixel < across_.outputs; ++pixel) {
      const Bins::Bin columns = across_[pixel];
      const float weight = 1 / static_cast<float>(rows.divisor * columns.divisor);
      for (std::int64_t row = rows.inside.begin; row < rows.inside.end; ++row) {
        for (std::int64_t column = columns.inside.begin; column < columns.inside.end; ++column) {
          visit(((top + row) * across_.inputs + column) * channels_,
                (line * across_.outputs + pixel) * channels_, weight);
        }
      }
    }
  }

 private:
  Bins down_;
  Bins across_;
  std::int64_t channels_;
};

Kernel average(const std::optional<Window>& window, const Signature& node, Workers workers) {
  const TensorType x = node.inputs[0];
  const Shape y = node.outputs[0].shape;
  const Averages averages(window, x.shape, y);
  return {[=](const KernelArgs& args) {
    workers.run_ranges(
        args.step->samples * y[1], divide_up(x.sample_elements(), y[1]), [&](Range lines) {
          for (std::int64_t line = lines.begin; line < lines.end; ++line) {
            std::fill_n(args.out(0) + line * y[2] * y[3], y[2] * y[3], 0.0F);
            averages.for_each_term(line, [&](std::int64_t in_x, std::int64_t in_y, float weight) {
              add_scaled(args.in(0) + in_x, weight, y[3], args.out(0) + in_y);
            });
          }
        });
  }};
}

Kernel average_pool(const AveragePool& op, const Signature& node, Workers workers) {
  return average(op.window, node, workers);
}

Kernel adaptive_average_pool(const AdaptiveAveragePool& /*op*/, const Signature& node,
                             Workers workers) {
  return average(std::nullopt, node, workers);
}

// Windows may overlap, so a task takes a whole sample.
Kernel average_pool_grad(const AveragePoolGrad& op, const Signature& node, Workers workers) {
  const Shape y = node.inputs[0].shape;
  const std::int64_t length = node.outputs[0].sample_elements();
  const Averages averages(op.window, op.x_shape, y);
  return {[=](const KernelArgs& args) {
    workers.run(args.step->samples, [&](std::int64_t sample, int /*worker*/) {
      std::fill_n(args.out(0) + sample * length, length, 0.0F);
      for (std::int64_t line = sample * y[1]; line < (sample + 1) * y[1]; ++line) {
        averages.for_each_term(line, [&](std::int64_t in_x, std::int64_t in_y, float weight) {
          add_scaled(args.in(0) + in_y, weight, y[3], args.out(0) + in_x);
        });
      }
    });
  }};
}

void divide(const float* from, std::int64_t count, std::int64_t divisor, float* to) {
  for (std::int64_t i = 0; i < count; ++i) to[i] = from[i] / static_cast<float>(divisor);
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
  add_kernel(table, workers, average_pool);
  add_kernel(table, workers, adaptive_average_pool);
  add_kernel(table, workers, average_pool_grad);

  add_kernel(table, workers, global_average_pool_grad);
}

}  // namespace flatout::cpu

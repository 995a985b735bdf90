// The ops that spread a small tensor over a feature map, and the sums that are their gradients.

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/rows.h"
#include "ops/mix_rows.h"
#include "ops/mix_steps.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/shift.h"

namespace flatout::cpu {
namespace {

Kernel scale(const Scale& /*op*/, const Signature& node, Workers workers) {
  const std::int64_t channels = node.outputs[0].channels();
  const std::int64_t pixels = node.outputs[0].sample_pixels();
  const std::int64_t factor_stride = Scale::is_per_sample(node.inputs) ? channels : 0;
  const auto enqueue = [=](const KernelArgs& args) {
    const auto placed = [&](int position, std::int64_t offset) {
      return args.in(position) != nullptr ? args.in(position) + offset : nullptr;
    };
    workers.run_ranges(args.step->samples * pixels, channels, [&](Range all) {
      for_each_sample(all, pixels, [&](std::int64_t sample, Range rows) {
        const std::int64_t start = rows.begin * channels;
        scale_rows({placed(Scale::kX, start), placed(Scale::kResidual, start), channels,
                    placed(Scale::kFactor, sample * factor_stride),
                    placed(Scale::kSpread, sample * channels), 1 / static_cast<float>(pixels),
                    args.out(0) + start, channels},
                   rows.size(), channels);
      });
    });
  };
  return {enqueue, 0, {{Scale::kX, 0}, {Scale::kResidual, 0}}};
}

// Sums over each sample's pixels, of the first input or of its product with a second. A large map
// is cut into runs of pixels, so that a single image occupies all the workers too.
Kernel sum_pixels(const Signature& node, Workers workers, float factor) {
  const TensorType x = node.inputs[0];
  const std::int64_t channels = x.channels();
  const std::int64_t pixels = x.sample_pixels();
  const std::int64_t runs = std::min({divide_up(workers.wanted_tasks(), x.shape[0]), pixels,
                                      divide_up(pixels, Workers::items_per_task(channels))});
  ScratchLayout scratch;
  const Region<float> partials = scratch.add(channels, x.shape[0] * runs);
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run(args.step->samples * runs, [&](std::int64_t task, int /*worker*/) {
      const Range rows = part_of(pixels, runs, task % runs);
      const std::int64_t start = (task / runs * pixels + rows.begin) * channels;
      float* sums =
          task % runs == 0 ? args.out(0) + task / runs * channels : partials.in(args, task);
      sum_columns({args.in(0) + start, args.in(1) != nullptr ? args.in(1) + start : nullptr,
                   channels, factor, sums},
                  rows.size(), channels);
    });
    for (std::int64_t task = 0; task < args.step->samples * runs; ++task) {
      if (task % runs > 0)
        add_to(partials.in(args, task), channels, args.out(0) + task / runs * channels);
    }
  };
  return {enqueue, scratch.bytes()};
}

Kernel product_sums(const ProductSums& /*op*/, const Signature& node, Workers workers) {
  return sum_pixels(node, workers, 1);
}

Kernel global_average_pool(const GlobalAveragePool& /*op*/, const Signature& node,
                           Workers workers) {
  return sum_pixels(node, workers, 1 / static_cast<float>(node.inputs[0].sample_pixels()));
}

Kernel shift(const Shift& op, const Signature& node, Workers workers) {
  const std::int64_t channels = node.outputs[0].channels();
  const std::int64_t x_pixels = node.inputs[Shift::kX].sample_pixels();
  const std::int64_t y_pixels = node.outputs[0].sample_pixels();
  return {[=](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * y_pixels, channels, [&](Range pixels) {
      for (std::int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        float* y = args.out(0) + pixel * channels;
        const std::int64_t source = op.displacement.source_of(pixel % y_pixels, x_pixels);
        if (source < 0) {
          std::fill_n(y, channels, 0.0F);
        } else {
          std::copy_n(args.in(Shift::kX) + (pixel / y_pixels * x_pixels + source) * channels,
                      channels, y);
        }
        if (const float* table = args.in(Shift::kTable))
          add_to(table + pixel % y_pixels * channels, channels, y);
      }
    });
  }};
}

Kernel sample_sum(const SampleSum& /*op*/, const Signature& node, Workers workers) {
  return {[=, length = node.outputs[0].elements()](const KernelArgs& args) {
    workers.run_ranges(length, 4, [&](Range columns) {
      sum_columns({args.in(0) + columns.begin, nullptr, length, 1, args.out(0) + columns.begin},
                  args.step->samples, columns.size());
    });
  }};
}

Kernel mix_rows(const MixRows& op, const Signature& node, Workers workers) {
  return {[=, channels = node.outputs[0].channels()](const KernelArgs& args) {
    const RowMixture& mixture = *op.mixture;
    workers.run_ranges(mixture.rows(), channels, [&](Range rows) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        float* y = args.out(0) + row * channels;
        std::fill_n(y, channels, 0.0F);
        for (std::int32_t index = mixture.starts[row]; index < mixture.starts[row + 1]; ++index) {
          const auto [source, weight] = mixture.terms[index];
          add_scaled(args.in(MixRows::kTable) + source * channels, weight, channels, y);
        }
      }
    });
    if (const float* first = args.in(MixRows::kFirst)) add_to(first, channels, args.out(0));
  }};
}

Kernel mix_steps(const MixSteps& op, const Signature& node, Workers workers) {
  return {[=, channels = node.outputs[0].channels()](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * op.rows(), channels, [&](Range rows) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        float* y = args.out(0) + row * channels;
        std::fill_n(y, channels, 0.0F);
        for (std::int64_t step = 0; step < op.steps; ++step) {
          const float weight = op.matrix[row % op.rows() * op.steps + step];
          if (weight == 0) continue;
          const float* x = args.in(0) + (row / op.rows() * op.steps + step) * channels;
          for (std::int64_t c = 0; c < channels; ++c) y[c] += weight * x[c];
        }
      }
    });
  }};
}

}  // namespace

void add_broadcast_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, mix_steps);
  add_kernel(table, workers, scale);
  add_kernel(table, workers, product_sums);
  add_kernel(table, workers, global_average_pool);
  add_kernel(table, workers, shift);
  add_kernel(table, workers, sample_sum);
  add_kernel(table, workers, mix_rows);
}

}  // namespace flatout::cpu

#include "ops/elementwise.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/row_pass.h"
#include "backend/cpu/simd/unary.h"
#include "ops/dropout.h"
#include "ops/dropout_mask.h"
#include "ops/unary.h"

namespace flatout::cpu {
namespace {

Kernel normalize(const Normalize& op, const Signature& node, Workers workers) {
  // The terms repeat over enough pixels to fill whole vectors.
  constexpr int kRunPixels = 64;
  std::vector<float> centres;
  std::vector<float> factors;
  for (std::size_t i = 0; i < kRunPixels * op.mean.size(); ++i) {
    centres.push_back(static_cast<float>(255.0 * op.mean[i % op.mean.size()]));
    factors.push_back(static_cast<float>(1 / (255.0 * op.deviation[i % op.mean.size()])));
  }
  const std::int64_t length = node.outputs[0].sample_elements();
  return {[=](const KernelArgs& args) {
    const std::int64_t all = args.step->samples * length;
    const std::int64_t run = std::ssize(factors);
    workers.run_ranges(divide_up(all, run), run, [&](Range runs) {
      for (std::int64_t at = runs.begin * run; at < runs.end * run; at += run) {
        normalise_bytes(args.in<std::uint8_t>(0) + at, centres.data(), factors.data(),
                        std::min(run, all - at), args.out(0) + at);
      }
    });
  }};
}

Kernel relu(const Relu& op, const Signature& node, Workers workers) {
  return row_pass_kernel(
      workers, node.outputs[0], {{0, 0}}, [op](const RowPass& pass, const KernelArgs& args) {
        pass.run(args, args.in(0), {.destination = args.out(0), .clamp = op.clamp});
      });
}

Kernel relu_grad(const ReluGrad& op, const Signature& node, Workers workers) {
  return row_pass_kernel(workers, node.outputs[0], {{ReluGrad::kDy, 0}},
                         [op](const RowPass& pass, const KernelArgs& args) {
                           pass.run(args, args.in(ReluGrad::kDy),
                                    {.destination = args.out(0),
                                     .gate = args.in(ReluGrad::kGate),
                                     .gated_by = op.gated_by});
                         });
}

Kernel unary_after_norm(UnaryFunction function, const TensorType& type, Workers workers) {
  const auto enqueue = [=, channels = type.channels()](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * type.sample_pixels(), channels, [&](Range rows) {
      normalise_rows({args.in(Unary::kTerms), channels, Clamp::none, function}, args.in(Unary::kX),
                     rows, {0, channels}, args.out(0) + rows.begin * channels, channels);
    });
  };
  return {enqueue, 0, {{Unary::kX, 0}}};
}

template <class OpType>
Kernel unary(const OpType& op, const Signature& node, Workers workers) {
  if (std::is_same_v<OpType, Unary> && node.inputs.has(Unary::kTerms))
    return unary_after_norm(op.function, node.outputs[0], workers);
  const std::int64_t length = node.outputs[0].sample_elements();
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * length, 1, [&](Range range) {
      apply_unary(op.function, args.in(UnaryGrad::kX), args.in(UnaryGrad::kDy), args.out(0), range);
    });
  };
  return {enqueue, 0, {{node.inputs.size() - 1, 0}}};
}

Kernel add(const Add& /*op*/, const Signature& node, Workers workers) {
  return row_pass_kernel(
      workers, node.outputs[0], {{0, 0}, {1, 0}}, [](const RowPass& pass, const KernelArgs& args) {
        pass.run(args, args.in(0), {.destination = args.out(0), .residual = args.in(1)});
      });
}

Kernel dropout(const Dropout& op, const Signature& node, Workers workers) {
  const std::int64_t length = node.outputs[0].sample_elements();
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * length, 1, [&](Range range) {
      const DropoutMask mask(op.rate, op.stream, args.step->random_key);
      const float* x = args.in(0);
      float* y = args.out(0);
      const std::int64_t first = args.step->first_row * length;
      if (!op.whole_samples) {
        for (std::int64_t i = range.begin; i < range.end; ++i) y[i] = x[i] * mask.factor(first + i);
        return;
      }
      for_each_sample(range, length, [&](std::int64_t sample, Range own) {
        const float factor = mask.factor(args.step->first_row + sample);
        for (std::int64_t i = own.begin; i < own.end; ++i) y[i] = x[i] * factor;
      });
    });
  };
  return {enqueue, 0, {{0, 0}}};
}

Kernel channel_sum(const ChannelSum& /*op*/, const Signature& node, Workers workers) {
  return row_pass_kernel(
      workers, node.inputs[0], {}, [](const RowPass& pass, const KernelArgs& args) {
        const std::int64_t chunks = pass.run(args, args.in(0), {.summing = Summing::plain});
        pass.sums().total(args, chunks, args.out(0));
      });
}

}  // namespace

void add_elementwise_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, normalize);
  add_kernel(table, workers, relu);
  add_kernel(table, workers, relu_grad);
  add_kernel(table, workers, unary<Unary>);
  add_kernel(table, workers, unary<UnaryGrad>);
  add_kernel(table, workers, add);
  add_kernel(table, workers, dropout);
  add_kernel(table, workers, channel_sum);
}

}  // namespace flatout::cpu

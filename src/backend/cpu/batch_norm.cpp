#include "ops/batch_norm.h"

#include <cmath>

#include "backend/cpu/kernels.h"
#include "backend/cpu/row_pass.h"
#include "backend/cpu/simd/max_pool.h"
#include "ops/norm_pool.h"

namespace flatout::cpu {
namespace {

double inverse_deviation(float variance, float epsilon) {
  return 1 / std::sqrt(double{variance} + epsilon);
}

void run_affine(Workers workers, const TensorType& type, const KernelArgs& args,
                const Affine& affine) {
  const std::int64_t channels = type.channels();
  workers.run_ranges(args.step->samples * type.sample_pixels(), channels,
                     [&](Range rows) { affine_rows(affine, channels, rows); });
}

Kernel moments(const Moments& /*op*/, const Signature& node, Workers workers) {
  return row_pass_kernel(
      workers, node.inputs[0], {}, [](const RowPass& pass, const KernelArgs& args) {
        const std::int64_t chunks = pass.run(args, args.in(0), {.summing = Summing::moments});
        pass.sums().moments(args, chunks, args.out(Moments::kMean), args.out(Moments::kVariance));
      });
}

// The batch-norm ops that have a scale all take it, and the variance, in the same positions.
void compute_factors(const KernelArgs& args, std::int64_t channels, float epsilon, float* factor) {
  for (std::int64_t c = 0; c < channels; ++c) {
    factor[c] = static_cast<float>(args.in(BatchNorm::kScale)[c] *
                                   inverse_deviation(args.in(BatchNorm::kVariance)[c], epsilon));
  }
}

// The per-channel terms of the forward pass. `factor` receives one of them.
Affine forward_terms(const KernelArgs& args, std::int64_t channels, float epsilon, float* factor) {
  compute_factors(args, channels, epsilon, factor);
  return {.x = args.in(BatchNorm::kX),
          .centre = args.in(BatchNorm::kMean),
          .factor = factor,
          .offset = args.in(BatchNorm::kShift),
          .other = args.in(BatchNorm::kResidual),
          .y = args.out(0)};
}

Kernel batch_norm(const BatchNorm& op, const Signature& node, Workers workers) {
  const TensorType type = node.outputs[0];
  ScratchLayout scratch;
  const Region<float> factors = scratch.add(type.channels());
  const auto enqueue = [=](const KernelArgs& args) {
    Affine affine = forward_terms(args, type.channels(), op.epsilon, factors.in(args));
    affine.clamp = op.clamp;
    run_affine(workers, type, args, affine);
  };
  return {enqueue, scratch.bytes(), {{BatchNorm::kX, 0}, {BatchNorm::kResidual, 0}}};
}

Kernel norm_max_pool(const NormMaxPool& op, const Signature& node, Workers workers) {
  const Sliding sliding(op.window, node.inputs[NormMaxPool::kX].shape, node.outputs[0].shape);
  ScratchLayout scratch;
  const Region<float> factors = scratch.add(sliding.channels);
  const auto enqueue = [=](const KernelArgs& args) {
    float* picked = args.out(NormMaxPool::kPicked);
    Affine affine = forward_terms(args, sliding.channels, op.epsilon, factors.in(args));
    affine.x = picked;
    affine.clamp = op.clamp;
    const std::int64_t width = sliding.output_width;
    workers.run_ranges(
        args.step->samples * sliding.output_height, width * sliding.patch_length(),
        [&](Range lines) {
          for (std::int64_t line = lines.begin; line < lines.end; ++line) {
            max_pool_line(sliding, Clamp::none, args.in(NormMaxPool::kX), affine.factor, line,
                          picked, args.out<std::uint8_t>(NormMaxPool::kWinners));
            affine_rows(affine, sliding.channels, {line * width, (line + 1) * width});
          }
        });
  };
  return {enqueue, scratch.bytes()};
}

Kernel parameter_grad(const BatchNormParameterGrad& op, const Signature& node, Workers workers) {
  using Grad = BatchNormParameterGrad;
  const auto body = [op, channels = node.outputs[0].channels()](const RowPass& pass,
                                                                const KernelArgs& args) {
    const float* terms = args.in(Grad::kTerms);
    const std::int64_t chunks =
        pass.run(args, args.in(Grad::kDy),
                 {.destination = args.out(Grad::kGatedDy),
                  .gate = args.in(terms != nullptr ? Grad::kX : Grad::kGate),
                  .gated_by = op.gated_by,
                  .function = op.gate_function,
                  .before_gate = {terms, channels},
                  .summing = Summing::with_norm,
                  .norm_x = args.in(Grad::kX),
                  .mean = args.in(Grad::kMean)});
    pass.sums().norm_gradients(args, chunks, args.in(Grad::kVariance), op.epsilon,
                               args.out(Grad::kDScale), args.out(Grad::kDShift));
  };
  return row_pass_kernel(workers, node.inputs[Grad::kX], {{Grad::kDy, Grad::kGatedDy}}, body);
}

// With the sums known, dx is an affine function of x and dy in each channel. `terms` has room for
// three per-channel vectors.
Affine backward_terms(const KernelArgs& args, const TensorType& x, float epsilon,
                      const Region<float>& terms) {
  using Grad = BatchNormDataGrad;
  const auto count = static_cast<double>(args.step->samples * x.sample_pixels());
  float* of_x = terms.in(args, 0);
  float* of_dy = terms.in(args, 1);
  float* offset = terms.in(args, 2);
  for (std::int64_t c = 0; c < x.channels(); ++c) {
    const double inverse = inverse_deviation(args.in(Grad::kVariance)[c], epsilon);
    const double gain = args.in(Grad::kScale)[c] * inverse;
    of_dy[c] = static_cast<float>(gain);
    of_x[c] = static_cast<float>(-gain * inverse * args.in(Grad::kDScale)[c] / count);
    offset[c] = static_cast<float>(-gain * args.in(Grad::kDShift)[c] / count);
  }
  return {.x = args.in(Grad::kX),
          .centre = args.in(Grad::kMean),
          .factor = of_x,
          .offset = offset,
          .other = args.in(Grad::kDy),
          .other_factor = of_dy,
          .y = args.out(0)};
}

// With fixed moments, dx is dy times the forward pass's factor.
Kernel fixed_data_grad(const BatchNormDataGrad& op, const TensorType& type, Workers workers) {
  using Grad = BatchNormDataGrad;
  ScratchLayout scratch;
  const Region<float> factors = scratch.add(type.channels());
  const auto enqueue = [=, zeros = std::vector<float>(type.channels())](const KernelArgs& args) {
    compute_factors(args, type.channels(), op.epsilon, factors.in(args));
    run_affine(workers, type, args,
               {.x = args.in(Grad::kDy),
                .centre = zeros.data(),
                .factor = factors.in(args),
                .offset = zeros.data(),
                .y = args.out(0)});
  };
  return {enqueue, scratch.bytes(), {{Grad::kDy, 0}}};
}

Kernel data_grad(const BatchNormDataGrad& op, const Signature& node, Workers workers) {
  if (!node.inputs.has(BatchNormDataGrad::kX)) return fixed_data_grad(op, node.outputs[0], workers);
  const TensorType type = node.outputs[0];
  ScratchLayout scratch;
  const Region<float> terms = scratch.add(type.channels(), 3);
  const auto enqueue = [=](const KernelArgs& args) {
    run_affine(workers, type, args, backward_terms(args, type, op.epsilon, terms));
  };
  return {enqueue, scratch.bytes(), {{BatchNormDataGrad::kDy, 0}, {BatchNormDataGrad::kX, 0}}};
}

Kernel norm_max_pool_grad(const NormMaxPoolGrad& op, const Signature& node, Workers workers) {
  using Grad = NormMaxPoolGrad;
  const TensorType type = node.outputs[0];
  const Sliding sliding(op.window, type.shape, node.inputs[Grad::kDy].shape);
  ScratchLayout scratch;
  const Region<float> terms = scratch.add(type.channels(), 3);
  const auto enqueue = [=](const KernelArgs& args) {
    Affine affine = backward_terms(args, type, op.epsilon, terms);
    affine.other = nullptr;
    const std::int64_t width = sliding.width;
    workers.run_ranges(
        args.step->samples * sliding.height, width * sliding.channels, [&](Range lines) {
          for (std::int64_t line = lines.begin; line < lines.end; ++line) {
            affine_rows(affine, sliding.channels, {line * width, (line + 1) * width});
            collect_won_gradients(sliding, args.in(Grad::kDy), affine.other_factor,
                                  args.in<std::uint8_t>(Grad::kWinners), line, affine.y);
          }
        });
  };
  return {enqueue, scratch.bytes(), {{Grad::kX, 0}}};
}

}  // namespace

void add_batch_norm_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, moments);
  add_kernel(table, workers, batch_norm);
  add_kernel(table, workers, parameter_grad);
  add_kernel(table, workers, data_grad);
  add_kernel(table, workers, norm_max_pool);
  add_kernel(table, workers, norm_max_pool_grad);
}

}  // namespace flatout::cpu

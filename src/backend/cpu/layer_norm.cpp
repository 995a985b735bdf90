#include "ops/layer_norm.h"

#include "backend/cpu/channel_sums.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/row_norms.h"

namespace flatout::cpu {
namespace {

Kernel layer_norm(const LayerNorm& op, const Signature& node, Workers workers) {
  const auto enqueue = [=, type = node.outputs[0]](const KernelArgs& args) {
    const LayerNormRows work{args.in(LayerNorm::kX), args.in(LayerNorm::kScale), type.channels(),
                             op.epsilon, args.out(0)};
    workers.run_ranges(args.step->samples * type.sample_pixels(), type.channels(), [&](Range rows) {
      layer_norm_rows(work, args.in(LayerNorm::kShift), rows);
    });
  };
  return {enqueue, 0, {{LayerNorm::kX, 0}}};
}

Kernel layer_norm_grad(const LayerNormGrad& op, const Signature& node, Workers workers) {
  using Grad = LayerNormGrad;
  constexpr std::int64_t kChunkRows = 128;
  const TensorType type = node.outputs[Grad::kDx];
  ScratchLayout scratch;
  const ChannelSums sums(scratch, workers, type.channels(),
                         divide_up(type.shape[0] * type.sample_pixels(), kChunkRows));
  const auto enqueue = [=](const KernelArgs& args) {
    const LayerNormRows work{args.in(Grad::kX), args.in(Grad::kScale), type.channels(), op.epsilon,
                             args.out(Grad::kDx)};
    const std::int64_t rows = args.step->samples * type.sample_pixels();
    const std::int64_t chunks = divide_up(rows, kChunkRows);
    workers.run(chunks, [&](std::int64_t chunk, int /*worker*/) {
      const Range range = part_of(rows, chunks, chunk);
      sums.set_rows(args, chunk, range.size());
      layer_norm_grad_rows(work, args.in(Grad::kDy), args.in(Grad::kResidual),
                           sums.open(args, chunk), range);
    });
    sums.total(args, chunks, args.out(Grad::kDShift), args.out(Grad::kDScale));
  };
  return {enqueue, scratch.bytes(), {{Grad::kResidual, Grad::kDx}, {Grad::kDy, Grad::kDx}}};
}

}  // namespace

void add_layer_norm_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, layer_norm);
  add_kernel(table, workers, layer_norm_grad);
}

}  // namespace flatout::cpu

#include "ops/update.h"

#include <atomic>
#include <cmath>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/update.h"

namespace flatout::cpu {
namespace {

// One task's part of one of many tensors.
struct Piece {
  int tensor;
  Range elements;
};

void add_pieces(std::vector<Piece>& pieces, int tensor, std::int64_t elements) {
  const std::int64_t step = Workers::items_per_task(1);
  for (std::int64_t begin = 0; begin < elements; begin += step) {
    pieces.push_back({tensor, {begin, std::min(elements, begin + step)}});
  }
}

Kernel check_finite(const AllFinite& /*op*/, const Signature& node, Workers workers) {
  std::vector<Piece> pieces;
  for (int position = 0; position < node.inputs.size(); ++position) {
    add_pieces(pieces, position, node.inputs[position].elements());
  }
  return {[=](const KernelArgs& args) {
    std::atomic<bool> finite = true;
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      const auto& [tensor, elements] = pieces[task];
      if (!all_finite(args.in(tensor) + elements.begin, elements.size())) finite = false;
    });
    *args.out<std::int32_t>(0) = finite ? 1 : 0;
  }};
}

AdamConstants adam_constants(const Optimize& op, double step) {
  return {static_cast<float>(1 - op.momentum), static_cast<float>(1 - op.squares_momentum),
          static_cast<float>(1 / (1 - std::pow(op.momentum, step))),
          static_cast<float>(1 / (1 - std::pow(op.squares_momentum, step))),
          static_cast<float>(op.epsilon)};
}

Kernel optimize(const Optimize& op, const Signature& node, Workers workers) {
  std::vector<Piece> pieces;
  for (int tensor = 0; tensor < op.tensors(); ++tensor) {
    add_pieces(pieces, tensor,
               node.inputs[Optimize::position(tensor, Optimize::kWeight)].elements());
  }
  return {[=](const KernelArgs& args) {
    if (*args.in<std::int32_t>(Optimize::kFinite) == 0) return;
    const AdamConstants adam =
        adam_constants(op, args.in<Totals>(Optimize::kTotals)->applied_steps);
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      const Piece& piece = pieces[task];
      const auto start = [&](Optimize::TensorInput input) {
        return args.state(Optimize::position(piece.tensor, input)) + piece.elements.begin;
      };
      UpdateRun run{.weight = start(Optimize::kWeight),
                    .gradient = start(Optimize::kGradient),
                    .velocity = start(Optimize::kVelocity),
                    .count = piece.elements.size(),
                    .rate = args.step->learning_rate * op.rate_factor[piece.tensor],
                    .weight_decay = op.weight_decay[piece.tensor]};
      if (op.method == Optimize::Method::sgd) {
        sgd_update(run, static_cast<float>(op.momentum));
      } else {
        run.squares = start(Optimize::kSquares);
        adamw_update(run, adam);
      }
    });
  }};
}

}  // namespace

void add_update_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, check_finite);
  add_kernel(table, workers, optimize);
}

}  // namespace flatout::cpu

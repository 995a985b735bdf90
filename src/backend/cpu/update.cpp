#include "ops/update.h"

#include <atomic>
#include <cmath>
#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"

#include "backend/cpu/simd/tiles.h"
#include "backend/cpu/simd/update.h"

namespace flatout::cpu {
namespace {

// One task's part of one of many tensors.
struct Piece {
  int position;
  Range elements;

  // Its start in the input that stands `offset` after its own.
  float* in(const KernelArgs& args, int offset = 0) const {
    return args.state(position + offset) + elements.begin;
  }
};

// Of every `stride`th input, from `first` on.
std::vector<Piece> pieces_of(const Signature& node, int first, int stride) {
  const std::int64_t step = Workers::items_per_task(1);
  std::vector<Piece> pieces;
  for (int position = first; position < node.inputs.size(); position += stride) {
    const std::int64_t elements = node.inputs[position].elements();
    for (std::int64_t begin = 0; begin < elements; begin += step) {
      pieces.push_back({position, {begin, std::min(elements, begin + step)}});
    }
  }
  return pieces;
}

Kernel accumulate(const Accumulate& /*op*/, const Signature& node, Workers workers) {
  return {[=, pieces = pieces_of(node, 0, Accumulate::kPairInputs)](const KernelArgs& args) {
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      const Piece& piece = pieces[task];
      add_share(piece.in(args, Accumulate::kValue), args.step->share, args.step->part == 0,
                piece.elements.size(), piece.in(args, Accumulate::kSum));
    });
  }};
}

Kernel global_norm(const GlobalNorm& /*op*/, const Signature& node, Workers workers) {
  const std::vector<Piece> pieces = pieces_of(node, 0, 1);
  ScratchLayout scratch;
  const Region<float> partials = scratch.add(std::ssize(pieces));
  const auto enqueue = [=](const KernelArgs& args) {
    float* sums = partials.in(args);
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      sums[task] = sum_of_squares(pieces[task].in(args), pieces[task].elements.size());
    });
    *args.out(0) = static_cast<float>(std::sqrt(std::accumulate(sums, sums + pieces.size(), 0.0)));
  };
  return {enqueue, scratch.bytes()};
}

Kernel running_average(const Average& op, const Signature& node, Workers workers) {
  const std::vector<Piece> pieces = pieces_of(node, Average::kFirstPair, Average::kPairInputs);
  return {[=](const KernelArgs& args) {
    if (*args.in<std::int32_t>(Average::kFinite) == 0) return;
    const auto gain = static_cast<float>(op.gain(*args.in<Totals>(Average::kTotals)));
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      const Piece& piece = pieces[task];
      move_towards(piece.in(args, Average::kValue), gain, piece.elements.size(),
                   piece.in(args, Average::kAverage));
    });
  }};
}

Kernel check_finite(const AllFinite& /*op*/, const Signature& node, Workers workers) {
  return {[=, pieces = pieces_of(node, 0, 1)](const KernelArgs& args) {
    std::atomic<bool> finite = true;
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      if (!all_finite(pieces[task].in(args), pieces[task].elements.size())) finite = false;
    });
    *args.out<std::int32_t>(0) = finite ? 1 : 0;
  }};
}

UpdateRule rule_of(const Optimize& op, const Totals& totals) {
  if (!op.has_squares())
    return {static_cast<float>(op.momentum), op.method == Optimize::Method::nesterov};
  return {.adam = AdamConstants{
              static_cast<float>(1 - op.momentum), static_cast<float>(1 - op.squares_momentum),
              static_cast<float>(1 / (1 - std::pow(op.momentum, totals.applied_steps))),
              static_cast<float>(1 / (1 - std::pow(op.squares_momentum, totals.applied_steps))),
              static_cast<float>(op.epsilon), op.method == Optimize::Method::adamw}};
}

Kernel optimize(const Optimize& op, const Signature& node, Workers workers) {
  const std::vector<Piece> pieces =
      pieces_of(node, Optimize::position(0, Optimize::kGradient), Optimize::kTensorInputs);
  return {[=](const KernelArgs& args) {
    if (*args.in<std::int32_t>(Optimize::kFinite) == 0) return;
    const UpdateRule rule = rule_of(op, *args.in<Totals>(Optimize::kTotals));
    const float factor = gradient_factor(op.largest_norm, args.in(Optimize::kNorm),
                                         args.in<LossScale>(Optimize::kLossScale));
    workers.run(std::ssize(pieces), [&](std::int64_t task, int /*worker*/) {
      const Piece piece{pieces[task].position - Optimize::kGradient, pieces[task].elements};
      const int tensor = (piece.position - Optimize::kFirstTensor) / Optimize::kTensorInputs;
      const UpdateRun run{
          .weight = piece.in(args, Optimize::kWeight) + op.first_element[tensor],
          .gradient = piece.in(args, Optimize::kGradient),
          .velocity = piece.in(args, Optimize::kVelocity),
          .squares = op.has_squares() ? piece.in(args, Optimize::kSquares) : nullptr,
          .count = piece.elements.size(),
          .rate = args.step->learning_rate * op.rate_factor[tensor],
          .weight_decay = op.weight_decay[tensor],
          .gradient_factor = factor};
      update_run(run, rule);
    });
  }};
}

// The gradient exists only in registers, a tile at a time.
Kernel optimize_linear(const OptimizeLinear& op, const Signature& node, Workers workers) {
  using enum OptimizeLinear::Input;
  constexpr std::int64_t kInputBlockFloats = 48 * 1024;   // of x, for the second-level cache
  constexpr std::int64_t kLeastBandRows = 8 * kTileRows;  // each band packs all of x
  constexpr std::int64_t kGrain = 64;
  const std::int64_t batch = node.inputs[kX].shape[0];
  const std::int64_t features = node.inputs[kX].sample_elements();
  const std::int64_t outputs = node.inputs[kDy].channels();
  const std::int64_t blocks = divide_up(features * batch, kInputBlockFloats);
  const std::int64_t bands =
      std::clamp<std::int64_t>(outputs / kLeastBandRows, 1, workers.wanted_tasks());
  ScratchLayout scratch;
  const Region<float> panels =
      scratch.add(batch * round_up(divide_up(features, blocks) + kGrain, kGrain), workers.count());
  const Region<float> lefts = scratch.add(batch * kTileRows, workers.count());
  const auto enqueue = [=](const KernelArgs& args) {
    if (*args.in<std::int32_t>(kFinite) == 0) return;
    const UpdateRule rule = rule_of(op.rule, *args.in<Totals>(kTotals));
    const std::int64_t samples = args.step->samples;
    workers.run(bands * blocks, [&](std::int64_t task, int worker) {
      const Range band = part_of(outputs, bands, task / blocks, kTileRows);
      const Range columns = part_of(features, blocks, task % blocks, kGrain);
      float* left = lefts.in(args, worker);
      pack_rows(args.in(kX) + columns.begin, features, samples, columns.size(),
                panels.in(args, worker));
      for (std::int64_t first = band.begin; first < band.end; first += kTileRows) {
        const std::int64_t rows = std::min<std::int64_t>(kTileRows, band.end - first);
        for (std::int64_t sample = 0; sample < samples; ++sample) {
          for (int row = 0; row < kTileRows; ++row)
            left[sample * kTileRows + row] =
                args.in(kDy)[sample * outputs + first + std::min<std::int64_t>(row, rows - 1)];
        }
        const std::int64_t start = first * features + columns.begin;
        const UpdateRun run{.weight = args.state(kWeight) + start,
                            .velocity = args.state(kVelocity) + start,
                            .squares = rule.adam ? args.state(kSquares) + start : nullptr,
                            .count = columns.size(),
                            .rate = args.step->learning_rate * op.rule.rate_factor[0],
                            .weight_decay = op.rule.weight_decay[0]};
        update_from_factors({run, rows, features, left, panels.in(args, worker), samples}, rule);
      }
    });
  };
  return {enqueue, scratch.bytes()};
}

Kernel factor_squares(const FactorSquares& /*op*/, const Signature& node, Workers /*workers*/) {
  return {[x = node.inputs[0].sample_elements(),
           dy = node.inputs[1].sample_elements()](const KernelArgs& args) {
    [[maybe_unused]] const DenormalsAsZero scope;
    *args.out(0) = sum_of_squares(args.in(0), args.step->samples * x) +
                   sum_of_squares(args.in(1), args.step->samples * dy);
  }};
}

}  // namespace

void add_update_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, accumulate);
  add_kernel(table, workers, global_norm);
  add_kernel(table, workers, running_average);
  add_kernel(table, workers, check_finite);
  add_kernel(table, workers, optimize);
  add_kernel(table, workers, optimize_linear);
  add_kernel(table, workers, factor_squares);
}

}  // namespace flatout::cpu

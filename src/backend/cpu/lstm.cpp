#include "ops/lstm.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/lstm_cell.h"
#include "backend/cpu/simd/tiles.h"

namespace flatout::cpu {
namespace {

// A task does one step's product and cells for a block of samples and a panel of units, so the
// threads meet once in each step.
struct Recurrence {
  std::int64_t steps;
  std::int64_t units;
  std::int64_t gates = kLstmGates * units;
  std::int64_t width = panel_shape().width;

  std::int64_t panels() const { return divide_up(units, width); }
  Range panel(std::int64_t index) const {
    return {index * width, std::min(units, (index + 1) * width)};
  }

  // Calls body(samples, units).
  template <class Body>
  void run_step(Workers workers, const KernelArgs& args, const Body& body) const {
    constexpr std::int64_t kMostSamples = 8 * kTileRows;
    const std::int64_t blocks = divide_up(args.step->samples, kMostSamples);
    workers.run(blocks * panels(), [&](std::int64_t task, int /*worker*/) {
      body(part_of(args.step->samples, blocks, task / panels()), panel(task % panels()));
    });
  }
};

void advance(const Recurrence& r, bool whole_sequence, const KernelArgs& args, std::int64_t step,
             Range samples, Range units) {
  const std::int64_t first_row = samples.begin * r.steps + step;
  float* gates = args.out(Lstm::kGates);
  float* cells = args.out(Lstm::kCells);
  float* previous = args.out(Lstm::kPrevious);
  for (std::int64_t gate = units.begin; gate < r.gates; gate += r.units) {
    const std::int64_t at = first_row * r.gates + gate;
    const std::int64_t stride = r.steps * r.gates;
    copy_rows(args.in(Lstm::kProjected) + at, stride, samples.size(), units.size(), gates + at,
              stride);
    if (step == 0) continue;
    multiply_transposed({previous + first_row * r.units, r.steps * r.units, 1,
                         args.in(Lstm::kWeight) + gate * r.units, r.units, gates + at, stride,
                         samples.size(), units.size(), r.units, true});
  }
  for (std::int64_t sample = samples.begin; sample < samples.end; ++sample) {
    const std::int64_t row = sample * r.steps + step;
    float* cell = cells + row * r.units;
    float* hidden = args.out(Lstm::kY) + (whole_sequence ? row : sample) * r.units;
    advance_cells({gates + row * r.gates, args.in(Lstm::kBias), step > 0 ? cell - r.units : nullptr,
                   cell, hidden},
                  r.units, units);
    float* began_with = previous + row * r.units + units.begin;
    if (step == 0) std::fill_n(began_with, units.size(), 0.0F);
    if (step + 1 < r.steps) std::copy_n(hidden + units.begin, units.size(), began_with + r.units);
  }
}

Kernel lstm(const Lstm& op, const Signature& node, Workers workers) {
  const TensorType& cells = node.outputs[Lstm::kCells];
  const Recurrence r{cells.sample_pixels(), cells.channels()};
  const auto enqueue = [=](const KernelArgs& args) {
    for (std::int64_t step = 0; step < r.steps; ++step) {
      r.run_step(workers, args, [&](Range samples, Range units) {
        advance(r, op.whole_sequence, args, step, samples, units);
      });
    }
  };
  return {enqueue, 0, {{Lstm::kProjected, Lstm::kGates}}};
}

// `dhidden` and `dcell` have a row for each sample.
void reverse(const Recurrence& r, bool whole_sequence, const KernelArgs& args, std::int64_t step,
             Range samples, Range units, float* dhidden, float* dcell) {
  const bool last = step + 1 == r.steps;
  const std::int64_t first_row = samples.begin * r.steps + step;
  float* block = dhidden + samples.begin * r.units + units.begin;
  const float* dy = args.in(LstmGrad::kDy) + units.begin;
  if (whole_sequence) {
    copy_rows(dy + first_row * r.units, r.steps * r.units, samples.size(), units.size(), block,
              r.units);
  } else if (last) {
    copy_rows(dy + samples.begin * r.units, r.units, samples.size(), units.size(), block, r.units);
  }
  if (!last) {
    multiply({args.out(0) + (first_row + 1) * r.gates, r.steps * r.gates, 1,
              static_cast<const float*>(args.packed) + units.begin * r.gates, 0, block, r.units,
              samples.size(), units.size(), r.gates, whole_sequence});
  }
  for (std::int64_t sample = samples.begin; sample < samples.end; ++sample) {
    const std::int64_t row = sample * r.steps + step;
    const float* cell = args.in(LstmGrad::kCells) + row * r.units;
    if (last) std::fill_n(dcell + sample * r.units + units.begin, units.size(), 0.0F);
    reverse_cells(
        {args.in(LstmGrad::kGates) + row * r.gates, step > 0 ? cell - r.units : nullptr, cell,
         dhidden + sample * r.units, dcell + sample * r.units, args.out(0) + row * r.gates},
        r.units, units);
  }
}

Kernel lstm_grad(const LstmGrad& op, const Signature& node, Workers workers) {
  const TensorType& cells = node.inputs[LstmGrad::kCells];
  const Recurrence r{cells.sample_pixels(), cells.channels()};
  ScratchLayout scratch;
  const Region<float> dhidden = scratch.add(cells.shape[0] * r.units);
  const Region<float> dcell = scratch.add(cells.shape[0] * r.units);
  const auto enqueue = [=](const KernelArgs& args) {
    for (std::int64_t step = r.steps - 1; step >= 0; --step) {
      r.run_step(workers, args, [&](Range samples, Range units) {
        reverse(r, op.whole_sequence, args, step, samples, units, dhidden.in(args), dcell.in(args));
      });
    }
  };
  const auto pack = [=](const KernelArgs& args) {
    workers.run(r.panels(), [&](std::int64_t panel, int /*worker*/) {
      const Range units = r.panel(panel);
      pack_rows(args.in(LstmGrad::kWeight) + units.begin, r.units, r.gates, units.size(),
                static_cast<float*>(args.packed) + units.begin * r.gates);
    });
  };
  const std::int64_t packed_bytes = r.gates * r.panels() * r.width * std::int64_t{sizeof(float)};
  return {enqueue, scratch.bytes(), {}, Packing{LstmGrad::kWeight, packed_bytes, pack}};
}

}  // namespace

void add_lstm_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, lstm);
  add_kernel(table, workers, lstm_grad);
}

}  // namespace flatout::cpu

#include "backend/cpu/simd/lstm_cell.h"

#include "base/simd_targets.h"
#include "ops/lstm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/lstm_cell.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

void advance_cells(const CellStep& step, std::int64_t units, Range range) {
  const CellStep s = step;
  for_each_vector(range.size(), [&](std::int64_t index, auto lanes) HWY_ATTR {
    const std::int64_t u = range.begin + index;
    Vector gates[kLstmGates];
    for (int gate = 0; gate < kLstmGates; ++gate) {
      const std::int64_t at = gate * units + u;
      const Vector sum = hn::Add(lanes.load(s.gates + at), lanes.load(s.bias + at));
      gates[gate] = gate == kCandidate ? hyperbolic_tangent(sum) : sigmoid(sum);
      lanes.store(gates[gate], s.gates + at);
    }
    const Vector old_cell = s.old_cell != nullptr ? lanes.load(s.old_cell + u) : zero();
    const Vector cell =
        hn::MulAdd(gates[kForgetGate], old_cell, hn::Mul(gates[kInputGate], gates[kCandidate]));
    lanes.store(cell, s.cell + u);
    lanes.store(hn::Mul(gates[kOutputGate], hyperbolic_tangent(cell)), s.hidden + u);
  });
}

void reverse_cells(const CellStepBack& step, std::int64_t units, Range range) {
  const CellStepBack s = step;
  for_each_vector(range.size(), [&](std::int64_t index, auto lanes) HWY_ATTR {
    const std::int64_t u = range.begin + index;
    const auto gate = [&](LstmGate which)
                          HWY_ATTR { return lanes.load(s.gates + which * units + u); };
    const auto through_gate = [&](LstmGate which, Vector gradient) HWY_ATTR {
      const Vector slope =
          hn::NegMulAdd(gate(which), gate(which), which == kCandidate ? splat(1) : gate(which));
      lanes.store(hn::Mul(gradient, slope), s.dgates + which * units + u);
    };
    const Vector dhidden = lanes.load(s.dhidden + u);
    const Vector squashed = hyperbolic_tangent(lanes.load(s.cell + u));
    const Vector dcell =
        hn::MulAdd(hn::Mul(dhidden, gate(kOutputGate)), hn::NegMulAdd(squashed, squashed, splat(1)),
                   lanes.load(s.dcell + u));
    const Vector old_cell = s.old_cell != nullptr ? lanes.load(s.old_cell + u) : zero();
    through_gate(kInputGate, hn::Mul(dcell, gate(kCandidate)));
    through_gate(kForgetGate, hn::Mul(dcell, old_cell));
    through_gate(kCandidate, hn::Mul(dcell, gate(kInputGate)));
    through_gate(kOutputGate, hn::Mul(dhidden, squashed));
    lanes.store(hn::Mul(dcell, gate(kForgetGate)), s.dcell + u);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(advance_cells);
HWY_EXPORT(reverse_cells);

void advance_cells(const CellStep& step, std::int64_t units, Range range) {
  HWY_DYNAMIC_DISPATCH(advance_cells)(step, units, range);
}

void reverse_cells(const CellStepBack& step, std::int64_t units, Range range) {
  HWY_DYNAMIC_DISPATCH(reverse_cells)(step, units, range);
}

}  // namespace flatout::cpu
#endif

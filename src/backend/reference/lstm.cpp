#include "ops/lstm.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

void lstm(const Lstm& op, const Call& call) {
  const KernelArgs& args = call.args;
  const std::int64_t steps = call.outputs[Lstm::kCells].sample_pixels();
  const std::int64_t units = call.outputs[Lstm::kCells].channels();
  for (std::int64_t sample = 0; sample < call.samples(); ++sample) {
    std::vector<double> hidden(units);
    std::vector<double> cell(units);
    std::vector<double> gates(kLstmGates * units);
    for (std::int64_t row = sample * steps; row < (sample + 1) * steps; ++row) {
      std::copy(hidden.begin(), hidden.end(), args.out(Lstm::kPrevious) + row * units);
      for (std::int64_t g = 0; g < std::ssize(gates); ++g) {
        double sum = double{args.in(Lstm::kProjected)[row * std::ssize(gates) + g]} +
                     args.in(Lstm::kBias)[g];
        for (std::int64_t u = 0; u < units; ++u)
          sum += hidden[u] * args.in(Lstm::kWeight)[g * units + u];
        gates[g] = g / units == kCandidate ? std::tanh(sum) : sigmoid(sum);
      }
      for (std::int64_t u = 0; u < units; ++u) {
        const auto gate = [&](LstmGate which) { return gates[which * units + u]; };
        cell[u] = gate(kForgetGate) * cell[u] + gate(kInputGate) * gate(kCandidate);
        hidden[u] = gate(kOutputGate) * std::tanh(cell[u]);
      }
      std::copy(gates.begin(), gates.end(), args.out(Lstm::kGates) + row * std::ssize(gates));
      std::copy(cell.begin(), cell.end(), args.out(Lstm::kCells) + row * units);
      std::copy(hidden.begin(), hidden.end(),
                args.out(Lstm::kY) + (op.whole_sequence ? row : sample) * units);
    }
  }
}

void lstm_grad(const LstmGrad& op, const Call& call) {
  const KernelArgs& args = call.args;
  const std::int64_t steps = call.inputs[LstmGrad::kCells].sample_pixels();
  const std::int64_t units = call.inputs[LstmGrad::kCells].channels();
  const float* cells = args.in(LstmGrad::kCells);
  for (std::int64_t sample = 0; sample < call.samples(); ++sample) {
    std::vector<double> dcell(units);
    std::vector<double> dgates(kLstmGates * units);
    for (std::int64_t step = steps - 1; step >= 0; --step) {
      const std::int64_t row = sample * steps + step;
      const std::vector<double> later = dgates;
      for (std::int64_t u = 0; u < units; ++u) {
        double dhidden = 0;
        if (op.whole_sequence || step == steps - 1) {
          dhidden = args.in(LstmGrad::kDy)[(op.whole_sequence ? row : sample) * units + u];
        }
        for (std::int64_t g = 0; g < std::ssize(later); ++g) {
          dhidden += later[g] * args.in(LstmGrad::kWeight)[g * units + u];
        }
        const auto gate = [&](LstmGate which) -> double {
          return args.in(LstmGrad::kGates)[(row * kLstmGates + which) * units + u];
        };
        const auto slope = [&](LstmGate which) { return gate(which) * (1 - gate(which)); };
        const double squashed = std::tanh(double{cells[row * units + u]});
        const double old_cell = step > 0 ? cells[(row - 1) * units + u] : 0;
        dcell[u] += dhidden * gate(kOutputGate) * (1 - squashed * squashed);
        dgates[kInputGate * units + u] = dcell[u] * gate(kCandidate) * slope(kInputGate);
        dgates[kForgetGate * units + u] = dcell[u] * old_cell * slope(kForgetGate);
        dgates[kCandidate * units + u] =
            dcell[u] * gate(kInputGate) * (1 - std::pow(gate(kCandidate), 2));
        dgates[kOutputGate * units + u] = dhidden * squashed * slope(kOutputGate);
        dcell[u] *= gate(kForgetGate);
      }
      std::copy(dgates.begin(), dgates.end(), args.out(0) + row * std::ssize(dgates));
    }
  }
}

}  // namespace

void add_lstm_kernels(KernelTable& table) {
  add_plain_kernel(table, lstm);
  add_plain_kernel(table, lstm_grad);
}

}  // namespace flatout::reference

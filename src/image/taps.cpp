#include "image/taps.h"

#include <algorithm>
#include <cmath>

namespace flatout::inline image {
namespace {

double kernel(Interpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::bilinear) return std::max(1 - x, 0.0);
  // Keys' cubic with a = -0.5.
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

int round_away(double value) { return static_cast<int>(value + (value < 0 ? -0.5 : 0.5)); }

// Calls quantise(weights, count, out) with each output's normalised weights. The order of the
// floating-point operations decides the last bit, and so the agreement with Pillow.
template <class Weight, class Quantise>
void fill_taps(const Axis& axis, Interpolation interpolation, Taps<Weight>& taps,
               const Quantise& quantise) {
  const double stretch = std::max(axis.scale, 1.0);
  const double inverse_stretch = 1 / stretch;
  const double reach = (interpolation == Interpolation::bilinear ? 1 : 2) * stretch;
  const auto centre_of = [&](int output) {
    return axis.origin + (static_cast<double>(axis.skipped + output) + 0.5) * axis.scale;
  };
  const auto inputs_of = [&](double centre) {
    const int begin = std::clamp(round_away(centre - reach), 0, axis.inputs - 1);
    return std::pair(begin, std::clamp(round_away(centre + reach), begin + 1, axis.inputs));
  };
  taps.count = 0;
  for (int output = 0; output < axis.outputs; ++output) {
    const auto [begin, end] = inputs_of(centre_of(output));
    taps.count = std::max(taps.count, end - begin);
  }
  taps.first.resize(axis.outputs);
  taps.weights.assign(static_cast<std::size_t>(axis.outputs) * taps.count, 0);
  taps.unrounded.resize(taps.count);
  double* weights = taps.unrounded.data();
  for (int output = 0; output < axis.outputs; ++output) {
    const double centre = centre_of(output);
    const auto [begin, end] = inputs_of(centre);
    double total = 0;
    for (int input = begin; input < end; ++input) {
      weights[input - begin] = kernel(interpolation, (input - centre + 0.5) * inverse_stretch);
      total += weights[input - begin];
    }
    for (int tap = 0; tap < end - begin; ++tap) weights[tap] /= total;
    // Every output has the same number of taps, so those at the far edge start early, with zeros.
    const int first = std::min(begin, axis.inputs - taps.count);
    const std::size_t place = axis.reversed ? axis.outputs - 1 - output : output;
    taps.first[place] = first;
    quantise(weights, end - begin, &taps.weights[place * taps.count + (begin - first)]);
  }
}

}  // namespace

void compute_taps(const Axis& axis, Interpolation interpolation, ExactTaps& taps) {
  fill_taps(axis, interpolation, taps, [](const double* weights, int count, std::int32_t* out) {
    for (int tap = 0; tap < count; ++tap) {
      out[tap] = round_away(weights[tap] * (1 << kExactWeightBits));
    }
  });
}

void compute_taps(const Axis& axis, Interpolation interpolation, FastTaps& taps) {
  // Rounding the running sum keeps the total at one, so that flat areas keep their value.
  fill_taps(axis, interpolation, taps, [](const double* weights, int count, std::int16_t* out) {
    double sum = 0;
    int given = 0;
    for (int tap = 0; tap < count; ++tap) {
      sum += weights[tap];
      const int due = round_away(sum * (1 << kFastWeightBits));
      out[tap] = static_cast<std::int16_t>(due - given);
      given = due;
    }
  });
}

}  // namespace flatout::inline image

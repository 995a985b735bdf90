#include "ops/mix_rows.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "graph/derivation.h"

namespace flatout::inline ops {
namespace {

struct Tap {
  std::int64_t source;
  double weight;
};

double cubic(double distance, double a) {
  const double x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

// Without antialiasing, PyTorch takes four taps and repeats the edge. With it, the filter is
// Pillow's: softer, wider when shrinking, and normalised over the taps that lie inside.
std::vector<Tap> taps_of(std::int64_t index, std::int64_t from, std::int64_t to, bool antialias) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double centre = (static_cast<double>(index) + 0.5) * scale - 0.5;
  const double stretch = antialias ? std::max(scale, 1.0) : 1;
  std::vector<Tap> taps;
  double total = 0;
  const std::int64_t last = std::llround(std::floor(centre + 2 * stretch));
  for (std::int64_t at = std::llround(std::ceil(centre - 2 * stretch)); at <= last; ++at) {
    const std::int64_t inside = std::clamp<std::int64_t>(at, 0, from - 1);
    const double weight =
        cubic((static_cast<double>(at) - centre) / stretch, antialias ? -0.5 : -0.75);
    if (weight == 0 || (antialias && inside != at)) continue;
    taps.push_back({inside, weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

std::span<const RowMixture::Term> terms_of(const RowMixture& mixture, std::int64_t row) {
  return {mixture.terms.begin() + mixture.starts[row],
          mixture.terms.begin() + mixture.starts[row + 1]};
}

}  // namespace

RowMixture RowMixture::transposed() const {
  std::vector<std::vector<Term>> columns(sources);
  for (std::int32_t row = 0; row < rows(); ++row) {
    for (const Term& term : terms_of(*this, row))
      columns[term.source].push_back({row, term.weight});
  }
  RowMixture result{rows()};
  for (const std::vector<Term>& column : columns) {
    result.terms.insert(result.terms.end(), column.begin(), column.end());
    result.end_row();
  }
  return result;
}

void RowMixture::apply(const float* x, std::int64_t channels, float* y) const {
  for (std::int64_t row = 0; row < rows(); ++row) {
    for (std::int64_t c = 0; c < channels; ++c) {
      double sum = 0;
      for (const Term& term : terms_of(*this, row))
        sum += double{term.weight} * x[term.source * channels + c];
      *y++ = static_cast<float>(sum);
    }
  }
}

RowMixture resampled_positions(Grid from, Grid to, bool antialias) {
  RowMixture mixture{.sources = 1 + from.height * from.width, .terms = {{0, 1}}};
  mixture.end_row();
  for (std::int64_t row = 0; row < to.height; ++row) {
    for (std::int64_t column = 0; column < to.width; ++column) {
      for (const Tap& down : taps_of(row, from.height, to.height, antialias)) {
        for (const Tap& across : taps_of(column, from.width, to.width, antialias)) {
          mixture.terms.push_back(
              {static_cast<std::int32_t>(1 + down.source * from.width + across.source),
               static_cast<float>(down.weight * across.weight)});
        }
      }
      mixture.end_row();
    }
  }
  return mixture;
}

std::vector<TensorType> MixRows::infer(const Operands& inputs) const {
  const std::int64_t channels = inputs[kTable].channels();
  inputs.expect(kTable, {DType::f32, {mixture->sources, channels}}, "table");
  inputs.expect_if_present(kFirst, {DType::f32, {1, channels}}, "first row");
  return {{DType::f32, {mixture->rows(), channels}}};
}

void MixRows::differentiate(Derivation& derivation) const {
  const ValueId dy = derivation.output_gradient();
  derivation.give(kTable, MixRows(mixture->transposed()), {dy});
  derivation.give(kFirst, MixRows({mixture->rows(), {0, 1}, {{0, 1}}}), {dy});
}

}  // namespace flatout::inline ops

#include "ops/attention.h"

#include <cmath>

#include "base/error.h"
#include "graph/derivation.h"

namespace flatout::inline ops {
namespace {

TensorType result_type(const TensorType& qkv, int heads) {
  if (heads < 1 || qkv.channels() % (AttentionShape::kParts * std::int64_t{heads}) != 0) {
    reject(
        "its input has {} channels, but needs a query, a key and a value for each of {} heads; "
        "make that a multiple of {}",
        qkv.channels(), heads, AttentionShape::kParts * heads);
  }
  return qkv.with_channels(qkv.channels() / AttentionShape::kParts);
}

// Of one product with the scores, or one that makes them.
double product_flops(const TensorType& qkv) {
  return 2.0 * static_cast<double>(qkv.elements()) / double{AttentionShape::kParts} *
         static_cast<double>(qkv.sample_pixels());
}

}  // namespace

std::string Attention::attributes() const { return fmt::format("heads {}", heads); }

std::vector<TensorType> Attention::infer(const Operands& inputs) const {
  return {result_type(inputs.of_rank(0, 4, "input"), heads)};
}

double Attention::flops(const Operands& inputs) const { return 2 * product_flops(inputs[0]); }

void Attention::differentiate(Derivation& derivation) const {
  derivation.give(0, AttentionGrad(heads), {derivation.input(0), derivation.output_gradient()});
}

std::vector<TensorType> AttentionGrad::infer(const Operands& inputs) const {
  inputs.expect(kDy, result_type(inputs[kQkv], heads), "gradient");
  return {inputs[kQkv]};
}

double AttentionGrad::flops(const Operands& inputs) const {
  return 5 * product_flops(inputs[kQkv]);
}

double AttentionShape::score_factor() const { return 1 / std::sqrt(static_cast<double>(depth)); }

}  // namespace flatout::inline ops

// Tokens are a feature map of one column, [N, T, 1, C], so a linear layer on each of them is a 1x1
// convolution.

#include "nn/layer_rows.h"
#include "ops/attention.h"
#include "ops/layer_norm.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/shift.h"

namespace flatout::inline nn {
namespace {

using Role = Parameter::Role;

Layer read_layer_norm(Fields& fields) {
  return {.kind = LayerNormLayer{fields.number("epsilon", 1e-30, 1, LayerNormLayer().epsilon)}};
}

ValueId build_layer_norm(const LayerNormLayer& layer, LayerBuilder& builder) {
  const Shape channels{builder.input_type().channels()};
  return builder.add(LayerNorm(layer.epsilon),
                     {builder.input(), builder.parameter("weight", Role::offset, channels, {1}),
                      builder.parameter("bias", Role::offset, channels, {0})});
}

Layer read_layer_scale(Fields& fields) {
  return {.kind = LayerScaleLayer{fields.number("initial", -1e3, 1e3, LayerScaleLayer().initial)}};
}

ValueId build_layer_scale(const LayerScaleLayer& layer, LayerBuilder& builder) {
  const Shape channels{builder.input_type().channels()};
  return builder.add(Scale(), {builder.input(), builder.parameter("gamma", Role::offset, channels,
                                                                  {layer.initial})});
}

Layer read_attention(Fields& fields) {
  return {.kind = AttentionLayer{fields.whole("heads", 1, 1024)}};
}

ValueId build_attention(const AttentionLayer& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  return builder.add(Attention(layer.heads), builder.inputs());
}

ValueId build_tokens(const TokensLayer& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  const Shape& x = builder.input_type().shape;
  const Grid grid{x[1], x[2]};
  const Grid stored = layer.grid.value_or(grid);
  const ValueId first = builder.table(TokensLayer::kClassToken, 1, spread_for(1e-6));
  const ValueId positions =
      builder.table(TokensLayer::kPositions, 1 + stored.height * stored.width, spread_for(0.02));
  // The class token comes in with the table, onto a row of zeros.
  const ValueId table =
      builder.add(MixRows(resampled_positions(stored, grid, layer.antialias)), {positions, first},
                  builder.is_training() && !builder.is_frozen() ? Phase::compute : Phase::prepare);
  return builder.add(Shift({.down = 1}, 1 + x[1] * x[2], 1), {builder.input(), table});
}

ValueId build_token_pool(const TokenPoolLayer& layer, LayerBuilder& builder) {
  const TensorType& x = builder.input_type();
  if (!x.has_positions() || x.shape[1] < 2 || x.shape[2] != 1)
    builder.refuse("its input is " + shape_in_words(x) + ", but must come from a tokens layer");
  const Range tokens = layer.of_patches ? Range{1, x.shape[1]} : Range{0, 1};
  return builder.add(GlobalAveragePool(), {builder.add(Shift::picking(tokens), builder.inputs())});
}

}  // namespace

std::vector<LayerType> transformer_layer_types() {
  return {row(LayerNormLayer(), read_layer_norm, build_layer_norm),
          row(LayerScaleLayer(), read_layer_scale, build_layer_scale, {.keeps_sign = true}),
          row(AttentionLayer(), read_attention, build_attention),
          row(TokensLayer(), nullptr, build_tokens),
          row(TokenPoolLayer{false}, nullptr, build_token_pool, {.keeps_sign = true}),
          row(TokenPoolLayer{true}, nullptr, build_token_pool, {.keeps_sign = true})};
}

}  // namespace flatout::inline nn

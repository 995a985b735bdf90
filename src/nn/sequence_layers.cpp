// A sequence is a feature map of one column, [N, T, 1, C], as tokens are.

#include <fmt/core.h>

#include <cmath>

#include "nn/layer_rows.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/mix_steps.h"
#include "ops/pool.h"

namespace flatout::inline nn {
namespace {

Layer read_lstm(Fields& fields) {
  return {.kind = LstmLayer{fields.whole("units", 1, 1 << 14),
                            fields.choice("over", {"positions", "rows"}) == 0 ? LstmOver::positions
                                                                              : LstmOver::rows,
                            fields.choice("output", {"last", "sequence"}) == 1,
                            fields.flag("bidirectional", false)}};
}

// Under PyTorch's names, which have `suffix` for the second direction.
LstmWeights declare_weights(LayerBuilder& builder, int units, std::int64_t features,
                            const std::string& suffix) {
  const std::int64_t gates = std::int64_t{kLstmGates} * units;
  const InitialValues initial{0, 1 / std::sqrt(units)};
  const auto named = [&](const char* tensor) { return tensor + suffix; };
  return {
      builder.filters(named("weight_ih_l0").c_str(), {gates, 1, 1, features}, {gates, features},
                      initial.spread),
      builder.parameter(named("weight_hh_l0").c_str(), Parameter::Role::weight, {gates, units},
                        initial),
      builder.parameter(named("bias_ih_l0").c_str(), Parameter::Role::offset, {gates}, initial),
      builder.parameter(named("bias_hh_l0").c_str(), Parameter::Role::offset, {gates}, initial)};
}

ValueId build_lstm(const LstmLayer& layer, LayerBuilder& builder) {
  constexpr std::int64_t kMostReversedSteps = 4096;
  const TensorType& x = builder.input_type();
  const bool by_row = layer.over == LstmOver::rows && x.has_positions();
  const std::int64_t steps = by_row ? x.shape[1] : x.sample_pixels();
  const std::int64_t features = x.sample_elements() / steps;
  if (steps == 1) {
    builder.warn(fmt::format(
        "its input is {}, a sequence of one step, so it has nothing to remember; to give it a "
        "sequence, feed it a feature map from before any global pooling, with over = "
        "\"positions\" or \"rows\"",
        shape_in_words(x)));
  }
  Graph& graph = builder.forward().graph;
  const std::string& name = builder.layer().name;
  const ValueId forwards =
      add_lstm(graph, name, builder.input(), declare_weights(builder, layer.units, features, ""),
               layer.over, layer.whole_sequence);
  if (!layer.bidirectional) return forwards;
  if (steps > kMostReversedSteps)
    builder.refuse(fmt::format("it has {} steps, but the limit for both directions is {}", steps,
                               kMostReversedSteps));

  // The ONNX export takes the nodes of one name for one LSTM.
  const auto reversed = [&](ValueId sequence) {
    return graph.add(MixSteps::reversing(steps), name + ".reversal", {sequence})[0];
  };
  ValueId sequence = builder.input();
  if (const Shape column{x.shape[0], steps, 1, features}; x.shape != column)
    sequence = graph.add(Reshape(column), name + ".reversal", {sequence})[0];
  const ValueId backwards = add_lstm(graph, name + ".reverse", reversed(sequence),
                                     declare_weights(builder, layer.units, features, "_reverse"),
                                     LstmOver::positions, layer.whole_sequence);
  return graph.add(Concat(), name + ".both",
                   {forwards, layer.whole_sequence ? reversed(backwards) : backwards})[0];
}

ValueId build_frames(const FramesLayer& /*layer*/, LayerBuilder& builder) {
  const TensorType& x = builder.input_type();
  const std::int64_t clips = builder.forward().graph.samples;
  return builder.add(Reshape({clips, x.shape[0] / clips, 1, x.sample_elements()}),
                     builder.inputs());
}

// Each difference of neighbours with both signs, and doubled. After a ReLU, their mean is that of
// the differences' magnitudes.
MixSteps differences(std::int64_t steps) {
  std::vector<float> matrix(2 * (steps - 1) * steps);
  for (std::int64_t row = 0; row < 2 * (steps - 1); ++row) {
    const float sign = row % 2 == 0 ? 2 : -2;
    matrix[row * steps + row / 2] = -sign;
    matrix[row * steps + row / 2 + 1] = sign;
  }
  return {steps, std::move(matrix)};
}

// How much the line of least squares rises from the first step to the last.
MixSteps trend(std::int64_t steps) {
  const auto count = static_cast<float>(steps);
  std::vector<float> weights(steps);
  for (std::int64_t step = 0; step < steps; ++step)
    weights[step] = 6 * (2 * static_cast<float>(step) - (count - 1)) / (count * (count + 1));
  return {steps, std::move(weights)};
}

ValueId build_motion(const MotionLayer& /*layer*/, LayerBuilder& builder) {
  const std::int64_t steps = builder.input_type().shape[1];
  const auto mean_of = [&](ValueId sequence) {
    return builder.add(GlobalAveragePool(), {sequence});
  };
  return builder.add(
      Concat(), {mean_of(builder.input()),
                 mean_of(builder.add(Relu(), {builder.add(differences(steps), builder.inputs())})),
                 mean_of(builder.add(trend(steps), builder.inputs()))});
}

}  // namespace

std::vector<LayerType> sequence_layer_types() {
  return {row(LstmLayer(), read_lstm, build_lstm),
          row(FramesLayer(), nullptr, build_frames, {.is_for_time_heads = true}),
          row(MotionLayer(), nullptr, build_motion, {.is_for_time_heads = true})};
}

}  // namespace flatout::inline nn

#include "models/forward_graph.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <span>

#include "base/error.h"
#include "base/random.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/local_response_norm.h"
#include "ops/pool.h"

namespace flatout {
namespace {

using Role = Parameter::Role;

constexpr std::int64_t kMostElements = (std::int64_t{1} << 31) - 1;

// Adds the nodes of one layer, and returns its output. Initial values follow torchvision.
class LayerBuilder {
 public:
  LayerBuilder(ForwardGraph& forward, const ForwardOptions& options, const Layer& layer,
               std::vector<ValueId> inputs)
      : forward_(forward),
        options_(options),
        layer_(layer),
        inputs_(std::move(inputs)),
        x_(forward.graph.type(inputs_[0])),
        frozen_(options.frozen.contains(layer.name)) {}

  ValueId operator()(const ConvLayer& layer) {
    require_map();
    const auto or_channels = [&](int count) {
      return count == ConvLayer::kDepthwise ? static_cast<int>(x_.channels()) : count;
    };
    const int filters = or_channels(layer.filters);
    const int groups = or_channels(layer.groups);
    if (x_.channels() % groups != 0 || filters % groups != 0) {
      refuse(
          fmt::format("it has {} input channels and {} filters, but both must be multiples of "
                      "its {} groups",
                      x_.channels(), filters, groups));
    }
    const std::int64_t size = layer.window.size;
    const std::int64_t depth = x_.channels() / groups;
    const std::int64_t fan_out = size * size * filters / groups;
    const ValueId weight =
        parameter("weight", Role::weight, {filters, size, size, depth},
                  {filters, depth, size, size}, 0, std::sqrt(6 / static_cast<double>(fan_out)));
    return add(Conv(layer.window, groups), {inputs_[0], weight, bias(layer.bias, filters)});
  }

  ValueId operator()(const LinearLayer& layer) {
    Shape shape = x_.shape;
    shape[0] = layer.outputs;
    const double spread = 1 / std::sqrt(static_cast<double>(x_.sample_elements()));
    const ValueId weight =
        parameter("weight", Role::weight, shape, {layer.outputs, x_.sample_elements()}, 0, spread);
    return add(Linear(), {inputs_[0], weight, bias(layer.bias, layer.outputs)});
  }

  ValueId operator()(const BatchNormLayer& layer) {
    const ValueId scale = vector("weight", Role::offset, x_.channels(), layer.initial_scale);
    const ValueId shift = vector("bias", Role::offset, x_.channels(), 0);
    ValueId mean = vector("running_mean", Role::statistic, x_.channels(), 0);
    ValueId variance = vector("running_var", Role::statistic, x_.channels(), 1);
    BatchNorm norm(layer.epsilon);
    norm.fixed_moments = options_.mode == Mode::inference || frozen_;
    if (!norm.fixed_moments) {
      const std::vector<ValueId> batch = forward_.graph.add(Moments(), layer_.name, inputs_);
      forward_.moments.push_back(
          {mean, variance, batch[Moments::kMean], batch[Moments::kVariance], x_.sample_pixels()});
      mean = batch[Moments::kMean];
      variance = batch[Moments::kVariance];
    }
    return add(norm, {inputs_[0], mean, variance, scale, shift});
  }

  ValueId operator()(const LstmLayer& layer) {
    const bool by_row = layer.over == LstmOver::rows && x_.shape.size() == 4;
    const std::int64_t steps = by_row ? x_.shape[1] : x_.sample_pixels();
    const std::int64_t features = x_.sample_elements() / steps;
    if (steps == 1) {
      forward_.warnings.push_back(described(fmt::format(
          "its input is {}, a sequence of one step, so it has nothing to remember; to give it a "
          "sequence, feed it a feature map from before any global pooling, with over = "
          "\"positions\" or \"rows\"",
          sample_shape(x_))));
    }
    const std::int64_t units = layer.units;
    const std::int64_t gates = 4 * units;
    const auto tensor = [&](const char* suffix, Role role, const Shape& shape, const Shape& file) {
      return parameter(suffix, role, shape, file, 0, 1 / std::sqrt(layer.units));
    };
    const LstmWeights weights{
        tensor("weight_ih_l0", Role::weight, {gates, 1, 1, features}, {gates, features}),
        tensor("weight_hh_l0", Role::weight, {gates, units}, {gates, units}),
        tensor("bias_ih_l0", Role::offset, {gates}, {gates}),
        tensor("bias_hh_l0", Role::offset, {gates}, {gates})};
    return add_lstm(forward_.graph, layer_.name, inputs_[0], weights, layer.over,
                    layer.whole_sequence);
  }

  ValueId operator()(const ReluLayer& layer) { return add(Relu(layer.activation), inputs_); }

  ValueId operator()(const LocalResponseNormLayer& layer) {
    require_map();
    return add(LocalResponseNorm(layer.size, layer.alpha, layer.beta, layer.k), inputs_);
  }

  ValueId operator()(const MaxPoolLayer& layer) {
    require_map();
    return add(MaxPool(layer.window), inputs_);
  }

  ValueId operator()(const AveragePoolLayer& layer) {
    require_map();
    return add(AveragePool(layer.window), inputs_);
  }

  ValueId operator()(const AdaptiveAveragePoolLayer& layer) {
    require_map();
    if (x_.shape[1] == layer.size && x_.shape[2] == layer.size) return inputs_[0];
    return add(AdaptiveAveragePool(layer.size, layer.size), inputs_);
  }

  ValueId operator()(const GlobalAveragePoolLayer& /*layer*/) {
    require_map();
    return add(GlobalAveragePool(), inputs_);
  }

  ValueId operator()(const DropoutLayer& layer) {
    if (options_.mode == Mode::inference || layer.rate == 0) return inputs_[0];
    return add(Dropout(layer.rate, Random(layer_.name, {}).bits()), inputs_);
  }

  ValueId operator()(const AddLayer& /*layer*/) {
    require_alike(0, "the same shape");
    ValueId sum = inputs_[0];
    for (const ValueId term : std::span(inputs_).subspan(1)) sum = add(Add(), {sum, term});
    return sum;
  }

  ValueId operator()(const ConcatLayer& /*layer*/) {
    require_alike(1, "the same height and width");
    return add(Concat(), inputs_);
  }

  ValueId operator()(const FlattenLayer& /*layer*/) {
    return x_.shape.size() == 2 ? inputs_[0] : add(Flatten(), inputs_);
  }

  ValueId operator()(const AuxiliaryLossLayer& layer) {
    require_scores(inputs_[0]);
    forward_.auxiliary.push_back({layer_.name, inputs_[0], layer.weight});
    return inputs_[0];
  }

  void require_scores(ValueId value) const {
    const TensorType& type = forward_.graph.type(value);
    if (type.shape.size() == 2 && type.channels() == options_.classes) return;
    refuse(fmt::format(
        "it ends with {} values, but must end with one for each of the {} classes; finish with a "
        "linear layer that has outputs = \"classes\"",
        sample_shape(type), options_.classes));
  }

  void require_moderate(const TensorType& type, std::int64_t elements) const {
    if (elements <= kMostElements) return;
    refuse(fmt::format("a tensor of {} is too large: the limit is {} values", to_string(type.shape),
                       kMostElements));
  }

 private:
  std::string described(const std::string& problem) const {
    return fmt::format("{} \"{}\": {}", type_name(layer_.kind), layer_.name, problem);
  }

  [[noreturn]] void refuse(const std::string& problem) const { reject("{}", described(problem)); }

  void require_map() const {
    if (x_.shape.size() == 4) return;
    refuse(fmt::format("its input \"{}\" is a list of {} values, but must be a feature map",
                       layer_.inputs[0], x_.channels()));
  }

  // The inputs may differ only in their last `free_dimensions`.
  void require_alike(int free_dimensions, const char* wanted) const {
    for (std::size_t index = 1; index < inputs_.size(); ++index) {
      const TensorType& other = forward_.graph.type(inputs_[index]);
      if (std::equal(x_.shape.begin(), x_.shape.end() - free_dimensions, other.shape.begin(),
                     other.shape.end() - free_dimensions)) {
        continue;
      }
      refuse(fmt::format(R"("{}" is {} and "{}" is {}, but they must have {})", layer_.inputs[0],
                         sample_shape(x_), layer_.inputs[index], sample_shape(other), wanted));
    }
  }

  template <class OpType>
  ValueId add(OpType op, std::vector<ValueId> inputs) {
    return forward_.graph.add(std::move(op), layer_.name, std::move(inputs))[0];
  }

  ValueId parameter(const char* suffix, Role role, const Shape& shape, const Shape& file_shape,
                    float centre, double spread) {
    const std::string name = layer_.name + '.' + suffix;
    const TensorType type{DType::f32, shape};
    require_moderate(type, type.elements());
    const ValueId value = forward_.graph.declare(name, type, Storage::state);
    forward_.parameters.push_back({name, layer_.name, role, value, type, file_shape, centre,
                                   static_cast<float>(spread), frozen_});
    return value;
  }

  ValueId vector(const char* suffix, Role role, std::int64_t length, float initial) {
    return parameter(suffix, role, {length}, {length}, initial, 0);
  }

  ValueId bias(bool present, std::int64_t length) {
    return present ? vector("bias", Role::offset, length, 0) : kNoValue;
  }

  ForwardGraph& forward_;
  const ForwardOptions& options_;
  const Layer& layer_;
  std::vector<ValueId> inputs_;
  TensorType x_;
  bool frozen_;
};

void add_layer(ForwardGraph& forward, const ForwardOptions& options, const Layer& layer,
               bool last) {
  const std::string place = layer.place.empty() ? "" : layer.place + ": ";
  std::vector<ValueId> inputs;
  for (const std::string& name : layer.inputs) inputs.push_back(forward.outputs.at(name));
  LayerBuilder builder(forward, options, layer, std::move(inputs));
  const std::size_t warnings = forward.warnings.size();
  try {
    const ValueId output = std::visit(builder, layer.kind);
    const TensorType& type = forward.graph.type(output);
    builder.require_moderate(type, type.sample_elements());
    if (last) builder.require_scores(output);
    forward.outputs[layer.name] = output;
  } catch (const InputError& error) {
    reject("{}{}", place, error.what());
  }
  if (forward.warnings.size() > warnings) forward.warnings.back().insert(0, place);
}

}  // namespace

std::string sample_shape(const TensorType& type) {
  return fmt::format("{}", fmt::join(std::span(type.shape).subspan(1), "x"));
}

ForwardGraph build_forward_graph(const Network& network, const Preprocessing& input,
                                 const ForwardOptions& options) {
  ForwardGraph forward;
  forward.pixels = forward.graph.declare(
      "pixels", {DType::u8, {options.batch_size, input.height, input.width, input.channels}},
      Storage::input);
  forward.outputs[kInputName] =
      forward.graph.add(Normalize(input.mean, input.deviation), kInputName, {forward.pixels})[0];
  const std::vector<bool> used = layers_in_use(network, options.mode == Mode::training);
  for (std::size_t index = 0; index < network.size(); ++index) {
    if (used[index]) add_layer(forward, options, network[index], index + 1 == network.size());
  }
  forward.logits = forward.outputs.at(network.back().name);
  forward.graph.values[forward.logits].storage = Storage::output;
  return forward;
}

}  // namespace flatout

#include "models/forward_graph.h"

#include <cmath>
#include <map>

#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/pool.h"

namespace flatout {
namespace {

using Role = Parameter::Role;

// Adds the nodes of one layer, and returns its output. Initial values follow torchvision.
class LayerBuilder {
 public:
  LayerBuilder(ForwardGraph& forward, Mode mode, const std::string& name,
               std::vector<ValueId> inputs)
      : forward_(forward),
        mode_(mode),
        name_(name),
        inputs_(std::move(inputs)),
        x_(forward.graph.type(inputs_[0])) {}

  ValueId operator()(const ConvLayer& layer) {
    const std::int64_t size = layer.window.size;
    const double fan_out = static_cast<double>(layer.filters * size * size);
    const ValueId weight =
        parameter("weight", Role::weight, {layer.filters, size, size, x_.channels()},
                  {layer.filters, x_.channels(), size, size}, 0, std::sqrt(6 / fan_out));
    const ValueId bias = layer.bias ? vector("bias", Role::offset, layer.filters, 0) : kNoValue;
    return add(Conv(layer.window), {inputs_[0], weight, bias});
  }

  ValueId operator()(const LinearLayer& layer) {
    Shape shape = x_.shape;
    shape[0] = layer.outputs;
    const double spread = 1 / std::sqrt(static_cast<double>(x_.sample_elements()));
    const ValueId weight =
        parameter("weight", Role::weight, shape, {layer.outputs, x_.sample_elements()}, 0, spread);
    return add(Linear(), {inputs_[0], weight, vector("bias", Role::offset, layer.outputs, 0)});
  }

  ValueId operator()(const BatchNormLayer& layer) {
    const ValueId scale = vector("weight", Role::offset, x_.channels(), layer.initial_scale);
    const ValueId shift = vector("bias", Role::offset, x_.channels(), 0);
    ValueId mean = vector("running_mean", Role::statistic, x_.channels(), 0);
    ValueId variance = vector("running_var", Role::statistic, x_.channels(), 1);
    if (mode_ == Mode::training) {
      const std::vector<ValueId> batch = forward_.graph.add(Moments(), name_, inputs_);
      forward_.moments.push_back(
          {mean, variance, batch[Moments::kMean], batch[Moments::kVariance], x_.sample_pixels()});
      mean = batch[Moments::kMean];
      variance = batch[Moments::kVariance];
    }
    return add(BatchNorm(layer.epsilon), {inputs_[0], mean, variance, scale, shift});
  }

  ValueId operator()(const MaxPoolLayer& layer) { return add(MaxPool(layer.window), inputs_); }
  ValueId operator()(const ReluLayer& /*layer*/) { return add(Relu(), inputs_); }
  ValueId operator()(const AddLayer& /*layer*/) { return add(Add(), inputs_); }
  ValueId operator()(const GlobalAveragePoolLayer& /*layer*/) {
    return add(GlobalAveragePool(), inputs_);
  }

 private:
  template <class OpType>
  ValueId add(OpType op, std::vector<ValueId> inputs) {
    return forward_.graph.add(std::move(op), name_, std::move(inputs))[0];
  }

  ValueId parameter(const char* suffix, Role role, const Shape& shape, const Shape& file_shape,
                    float centre, double spread) {
    const std::string name = name_ + '.' + suffix;
    const TensorType type{DType::f32, shape};
    const ValueId value = forward_.graph.declare(name, type, Storage::state);
    forward_.parameters.push_back(
        {name, name_, role, value, type, file_shape, centre, static_cast<float>(spread)});
    return value;
  }

  ValueId vector(const char* suffix, Role role, std::int64_t length, float initial) {
    return parameter(suffix, role, {length}, {length}, initial, 0);
  }

  ForwardGraph& forward_;
  Mode mode_;
  const std::string& name_;
  std::vector<ValueId> inputs_;
  TensorType x_;
};

}  // namespace

ForwardGraph build_forward_graph(const Network& network, const Preprocessing& input, int batch_size,
                                 Mode mode) {
  ForwardGraph forward;
  forward.pixels = forward.graph.declare(
      "pixels", {DType::u8, {batch_size, input.height, input.width, input.channels}},
      Storage::input);
  ValueId latest =
      forward.graph.add(Normalize(input.mean, input.deviation), "input", {forward.pixels})[0];
  std::map<std::string, ValueId> outputs;
  for (const Layer& layer : network) {
    std::vector<ValueId> inputs;
    for (const std::string& name : layer.inputs) inputs.push_back(outputs.at(name));
    if (inputs.empty()) inputs.push_back(latest);
    latest = std::visit(LayerBuilder(forward, mode, layer.name, std::move(inputs)), layer.kind);
    outputs[layer.name] = latest;
  }
  forward.logits = latest;
  forward.graph.values[latest].storage = Storage::output;
  return forward;
}

}  // namespace flatout

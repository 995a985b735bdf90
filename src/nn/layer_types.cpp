#include "nn/layer_types.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/random.h"
#include "nn/layer_rows.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/local_response_norm.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/shift.h"
#include "ops/unary.h"

// Each type of layer has a function that reads its keys, if it has any, one that builds it, and a
// row in the table at the end. Initial values follow torchvision.
namespace flatout::inline nn {
namespace {

using Role = Parameter::Role;

constexpr int kWidest = 1 << 20;
constexpr int kLargestWindow = 32;

Layer read_conv(Fields& fields) {
  ConvLayer layer;
  const bool depthwise = fields.is_word("groups", "depthwise");
  layer.groups = depthwise ? ConvLayer::kDepthwise : fields.whole("groups", 1, kWidest, 1);
  const bool per_class = fields.is_word("filters", "classes");
  if (!per_class && (!depthwise || fields.find("filters") != nullptr)) {
    layer.filters = fields.whole("filters", 1, kWidest);
  }
  Window& window = layer.window;
  window.size = fields.whole("size", 1, kLargestWindow);
  window.stride = fields.whole("stride", 1, kLargestWindow, 1);
  if (!fields.is_word("padding", "same")) {
    window.padding = fields.whole("padding", 0, kLargestWindow, 0);
  } else if (window.size % 2 == 1) {
    window.padding = window.size / 2;
  } else {
    fields.refuse("padding",
                  fmt::format("size is {}, but \"same\" padding needs an odd size", window.size));
  }
  layer.bias = fields.flag("bias", true);
  return {.kind = layer, .per_class = per_class};
}

ValueId build_conv(const ConvLayer& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  const auto channels = static_cast<int>(builder.input_type().channels());
  const int filters = layer.filters == ConvLayer::kDepthwise ? channels : layer.filters;
  const int groups = layer.groups == ConvLayer::kDepthwise ? channels : layer.groups;
  if (channels % groups != 0 || filters % groups != 0) {
    builder.refuse(fmt::format(
        "it has {} input channels and {} filters, but both must be multiples of its {} groups",
        channels, filters, groups));
  }
  const std::int64_t size = layer.window.size;
  const std::int64_t depth = channels / groups;
  const std::int64_t fan_out = size * size * filters / groups;
  const ValueId weight =
      builder.filters("weight", {filters, size, size, depth}, {filters, depth, size, size},
                      layer.initial_deviation > 0 ? spread_for(layer.initial_deviation)
                                                  : std::sqrt(6 / static_cast<double>(fan_out)));
  return builder.add(Conv(layer.window, groups),
                     {builder.input(), weight, builder.bias(layer.bias, filters)});
}

Layer read_linear(Fields& fields) {
  const bool per_class = fields.is_word("outputs", "classes");
  const int outputs = per_class ? 0 : fields.whole("outputs", 1, kWidest);
  return {
      .kind = LinearLayer{outputs, fields.flag("bias", true), fields.flag("per-position", false)},
      .per_class = per_class};
}

ValueId build_linear(const LinearLayer& layer, LayerBuilder& builder) {
  const TensorType& x = builder.input_type();
  const bool by_pixel = layer.per_position && x.has_positions();
  Shape shape = by_pixel ? Shape{0, 1, 1, x.channels()} : x.shape;
  shape[0] = layer.outputs;
  const std::int64_t features = by_pixel ? x.channels() : x.sample_elements();
  const double spread = layer.initial_deviation > 0 ? spread_for(layer.initial_deviation)
                                                    : 1 / std::sqrt(static_cast<double>(features));
  const std::vector<ValueId> inputs{
      builder.input(), builder.filters("weight", shape, {layer.outputs, features}, spread),
      builder.bias(layer.bias, layer.outputs)};
  return by_pixel ? builder.add(Conv(Window()), inputs) : builder.add(Linear(), inputs);
}

Layer read_batch_norm(Fields& fields) {
  return {.kind = BatchNormLayer{fields.number("epsilon", 1e-12, 1, BatchNormLayer().epsilon)}};
}

ValueId build_batch_norm(const BatchNormLayer& layer, LayerBuilder& builder) {
  const TensorType& x = builder.input_type();
  const Shape channels{x.channels()};
  const ValueId scale = builder.parameter("weight", Role::offset, channels, {layer.initial_scale});
  const ValueId shift = builder.parameter("bias", Role::offset, channels, {0});
  ValueId mean = builder.parameter("running_mean", Role::statistic, channels, {0});
  ValueId variance = builder.parameter("running_var", Role::statistic, channels, {1});
  BatchNorm norm(layer.epsilon);
  norm.fixed_moments = !builder.is_training() || builder.is_frozen();
  if (!norm.fixed_moments) {
    ForwardGraph& forward = builder.forward();
    const std::vector<ValueId> batch =
        forward.graph.add(Moments(), builder.layer().name, builder.inputs());
    forward.moments.push_back({mean, variance, batch[Moments::kMean], batch[Moments::kVariance],
                               x.elements() / x.channels() / forward.graph.samples});
    mean = batch[Moments::kMean];
    variance = batch[Moments::kVariance];
  }
  return builder.add(norm, {builder.input(), mean, variance, scale, shift});
}

ValueId build_relu(const ReluLayer& layer, LayerBuilder& builder) {
  return builder.add(Relu(layer.clamp), builder.inputs());
}

ValueId build_unary(const UnaryLayer& layer, LayerBuilder& builder) {
  return builder.add(Unary(layer.function), builder.inputs());
}

Layer read_local_response_norm(Fields& fields) {
  const LocalResponseNormLayer usual;
  return {.kind = LocalResponseNormLayer{fields.whole("size", 1, kLargestWindow, usual.size),
                                         fields.number("alpha", 0, 1e3, usual.alpha),
                                         fields.number("beta", 0, 10, usual.beta),
                                         fields.number("k", 1e-6, 1e3, usual.k)}};
}

ValueId build_local_response_norm(const LocalResponseNormLayer& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  return builder.add(LocalResponseNorm(layer.size, layer.alpha, layer.beta, layer.k),
                     builder.inputs());
}

template <class Pool>
Layer read_pool(Fields& fields) {
  constexpr int kLargestPool = 16;
  const int size = fields.whole("size", 1, kLargestPool);
  return {.kind = Pool{{size, fields.whole("stride", 1, kLargestWindow, size),
                        fields.whole("padding", 0, size / 2, 0), fields.flag("ceil", false)}}};
}

template <class Pool, class PoolOp>
ValueId build_pool(const Pool& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  return builder.add(PoolOp(layer.window), builder.inputs());
}

Layer read_adaptive_pool(Fields& fields) {
  return {.kind = AdaptiveAveragePoolLayer{fields.whole("size", 1, 1024)}};
}

ValueId build_adaptive_pool(const AdaptiveAveragePoolLayer& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  const Shape& x = builder.input_type().shape;
  if (x[1] == layer.size && x[2] == layer.size) return builder.input();
  if (layer.size == 1) return builder.add(GlobalAveragePool(true), builder.inputs());
  return builder.add(AdaptiveAveragePool(layer.size, layer.size), builder.inputs());
}

ValueId build_global_pool(const GlobalAveragePoolLayer& /*layer*/, LayerBuilder& builder) {
  builder.require_feature_map();
  return builder.add(GlobalAveragePool(), builder.inputs());
}

Layer read_dropout(Fields& fields) {
  return {.kind = DropoutLayer{fields.number("rate", 0, 0.99, DropoutLayer().rate)}};
}

ValueId build_dropout(const DropoutLayer& layer, LayerBuilder& builder) {
  if (!builder.is_training() || layer.rate == 0) return builder.input();
  return builder.add(Dropout(layer.rate, Random(builder.layer().name, {}).bits()),
                     builder.inputs());
}

Layer read_drop_path(Fields& fields) {
  const bool fixed = fields.find("rate") != nullptr;
  return {.kind = DropPathLayer{fields.number("rate", 0, 0.99, 0), fixed ? 0.0F : 1.0F}};
}

ValueId build_drop_path(const DropPathLayer& layer, LayerBuilder& builder) {
  Dropout dropout(layer.rate + layer.share * builder.drop_path(),
                  Random(builder.layer().name, {}).bits());
  dropout.whole_samples = true;
  return builder.is_training() && dropout.rate > 0 ? builder.add(dropout, builder.inputs())
                                                   : builder.input();
}

Layer read_pad(Fields& fields) {
  const auto side = [&](const char* key) { return fields.whole(key, 0, kLargestWindow, 0); };
  return {.kind = PadLayer{side("top"), side("left"), side("bottom"), side("right")}};
}

ValueId build_pad(const PadLayer& layer, LayerBuilder& builder) {
  builder.require_feature_map();
  const Shape& x = builder.input_type().shape;
  const std::int64_t width = layer.left + x[2] + layer.right;
  return builder.add(
      Shift({x[2], width, layer.top, layer.left}, layer.top + x[1] + layer.bottom, width),
      builder.inputs());
}

ValueId build_multiply(const MultiplyLayer& /*layer*/, LayerBuilder& builder) {
  std::vector<ValueId> inputs = builder.inputs();
  const auto type = [&](int position) { return builder.forward().graph.type(inputs[position]); };
  if (type(1).elements() > type(0).elements()) std::swap(inputs[0], inputs[1]);
  if (inputs.size() != 2 || type(1).sample_elements() != type(0).channels() ||
      type(1).sample_pixels() != 1) {
    builder.refuse(fmt::format(
        "it has {} and {} values{}, but takes a feature map and one number for each of its "
        "channels",
        shape_in_words(type(0)), shape_in_words(type(1)), inputs.size() > 2 ? " and more" : ""));
  }
  return builder.add(Scale(), inputs);
}

ValueId build_add(const AddLayer& /*layer*/, LayerBuilder& builder) {
  builder.require_alike(0, "the same shape");
  ValueId sum = builder.input();
  for (const ValueId term : std::span(builder.inputs()).subspan(1))
    sum = builder.add(Add(), {sum, term});
  return sum;
}

ValueId build_concat(const ConcatLayer& /*layer*/, LayerBuilder& builder) {
  builder.require_alike(1, "the same height and width");
  return builder.add(Concat(), builder.inputs());
}

ValueId build_flatten(const FlattenLayer& /*layer*/, LayerBuilder& builder) {
  return builder.input_type().has_positions() ? builder.add(Flatten(), builder.inputs())
                                              : builder.input();
}

Layer read_auxiliary_loss(Fields& fields) {
  return {.kind = AuxiliaryLossLayer{fields.number("weight", 0, 1e3, AuxiliaryLossLayer().weight)}};
}

ValueId build_auxiliary_loss(const AuxiliaryLossLayer& layer, LayerBuilder& builder) {
  builder.require_scores(builder.input());
  builder.forward().auxiliary.push_back({builder.layer().name, builder.input(), layer.weight});
  return builder.input();
}

std::vector<LayerType> make_table() {
  std::vector<LayerType> table{
      row(ConvLayer(), read_conv, build_conv, {.can_be_head = true}),
      row(LinearLayer(), read_linear, build_linear, {.can_be_head = true}),
      row(BatchNormLayer(), read_batch_norm, build_batch_norm),
      row(ReluLayer(), nullptr, build_relu),
      row(ReluLayer{Clamp::relu6}, nullptr, build_relu),
      row(LocalResponseNormLayer(), read_local_response_norm, build_local_response_norm),
      row(MaxPoolLayer(), read_pool<MaxPoolLayer>, build_pool<MaxPoolLayer, MaxPool>),
      row(AveragePoolLayer(), read_pool<AveragePoolLayer>,
          build_pool<AveragePoolLayer, AveragePool>, {.keeps_sign = true}),
      row(AdaptiveAveragePoolLayer(), read_adaptive_pool, build_adaptive_pool,
          {.keeps_sign = true}),
      row(GlobalAveragePoolLayer(), nullptr, build_global_pool, {.keeps_sign = true}),
      row(DropoutLayer(), read_dropout, build_dropout, {.keeps_sign = true}),
      row(AddLayer(), nullptr, build_add, {.joins = true}),
      row(MultiplyLayer(), nullptr, build_multiply, {.joins = true}),
      row(DropPathLayer(), read_drop_path, build_drop_path, {.keeps_sign = true}),
      row(PadLayer(), read_pad, build_pad, {.keeps_sign = true}),
      row(ConcatLayer(), nullptr, build_concat, {.joins = true}),
      row(FlattenLayer(), nullptr, build_flatten, {.keeps_sign = true}),

      row(AuxiliaryLossLayer(), read_auxiliary_loss, build_auxiliary_loss, {.ends_branch = true}),
  };
  for (const LayerType& type : sequence_layer_types()) table.push_back(type);
  for (const UnaryFunction function : kUnaryFunctions)
    table.push_back(row(UnaryLayer{function}, nullptr, build_unary));
  for (const LayerType& type : transformer_layer_types()) table.push_back(type);
  return table;
}

}  // namespace

const std::vector<LayerType>& layer_types() {
  static const std::vector<LayerType> kTable = make_table();
  return kTable;
}

const LayerType& layer_type(std::string_view name) {
  const auto found = std::ranges::find(layer_types(), name, &LayerType::name);
  if (found == layer_types().end()) fail("the table of layers has no row for {}", name);
  return *found;
}

}  // namespace flatout::inline nn

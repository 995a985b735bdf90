#include "models/network_file/layer_types.h"

#include <fmt/core.h>

#include <array>

namespace flatout {
namespace {

constexpr int kWidest = 1 << 20;
constexpr int kLargestWindow = 32;

Layer conv(Fields& fields) {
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

Layer linear(Fields& fields) {
  const bool per_class = fields.is_word("outputs", "classes");
  const int outputs = per_class ? 0 : fields.whole("outputs", 1, kWidest);
  return {.kind = LinearLayer{outputs, fields.flag("bias", true)}, .per_class = per_class};
}

Layer batch_norm(Fields& fields) {
  return {.kind = BatchNormLayer{fields.number("epsilon", 1e-12, 1, BatchNormLayer().epsilon)}};
}

Layer local_response_norm(Fields& fields) {
  const LocalResponseNormLayer usual;
  return {.kind = LocalResponseNormLayer{fields.whole("size", 1, kLargestWindow, usual.size),
                                         fields.number("alpha", 0, 1e3, usual.alpha),
                                         fields.number("beta", 0, 10, usual.beta),
                                         fields.number("k", 1e-6, 1e3, usual.k)}};
}

template <class Pool>
Layer pool(Fields& fields) {
  constexpr int kLargestPool = 16;
  const int size = fields.whole("size", 1, kLargestPool);
  return {.kind = Pool{{size, fields.whole("stride", 1, kLargestWindow, size),
                        fields.whole("padding", 0, size / 2, 0), fields.flag("ceil", false)}}};
}

Layer adaptive_pool(Fields& fields) {
  return {.kind = AdaptiveAveragePoolLayer{fields.whole("size", 1, 1024)}};
}

Layer dropout(Fields& fields) {
  return {.kind = DropoutLayer{fields.number("rate", 0, 0.99, DropoutLayer().rate)}};
}

Layer lstm(Fields& fields) {
  return {.kind = LstmLayer{fields.whole("units", 1, 1 << 14),
                            fields.choice("over", {"positions", "rows"}) == 0 ? LstmOver::positions
                                                                              : LstmOver::rows,
                            fields.choice("output", {"last", "sequence"}) == 1}};
}

Layer auxiliary_loss(Fields& fields) {
  return {.kind = AuxiliaryLossLayer{fields.number("weight", 0, 1e3, AuxiliaryLossLayer().weight)}};
}

template <class Kind, auto... kChoices>
Layer without_keys(Fields& /*fields*/) {
  return {.kind = Kind{kChoices...}};
}

struct LayerType {
  LayerKind example;
  Layer (*read)(Fields&);
};

}  // namespace

Layer read_layer_type(const std::string& type, Fields& fields) {
  const std::array<LayerType, 16> types{{
      {ConvLayer(), conv},
      {LinearLayer(), linear},
      {BatchNormLayer(), batch_norm},
      {ReluLayer(), without_keys<ReluLayer>},
      {ReluLayer{Activation::relu6}, without_keys<ReluLayer, Activation::relu6>},
      {LocalResponseNormLayer(), local_response_norm},
      {MaxPoolLayer(), pool<MaxPoolLayer>},
      {AveragePoolLayer(), pool<AveragePoolLayer>},
      {AdaptiveAveragePoolLayer(), adaptive_pool},
      {GlobalAveragePoolLayer(), without_keys<GlobalAveragePoolLayer>},
      {DropoutLayer(), dropout},
      {AddLayer(), without_keys<AddLayer>},
      {ConcatLayer(), without_keys<ConcatLayer>},
      {FlattenLayer(), without_keys<FlattenLayer>},
      {LstmLayer(), lstm},
      {AuxiliaryLossLayer(), auxiliary_loss},
  }};
  std::string known;
  for (const auto& [example, read] : types) {
    if (dashed(type_name(example)) == dashed(type)) return read(fields);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", type_name(example));
  }
  fields.refuse("type", fmt::format("type is {}, but must be one of {}",
                                    type.empty() ? "missing" : '"' + type + '"', known));
}

}  // namespace flatout

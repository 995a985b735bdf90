#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "models/coded_weights.h"
#include "models/metadata.h"
#include "models/onnx/onnx.h"
#include "models/onnx/writer.h"
#include "ops/bins.h"

namespace flatout {
namespace {

constexpr int kOpset = 13;  // the first with per-channel DequantizeLinear
constexpr int kIrVersion = 7;

using Attributes = std::vector<OnnxWriter::Attribute>;

Attributes window_attributes(const Window& window) {
  Attributes attributes{{"kernel_shape", Shape(2, window.size)},
                        {"strides", Shape(2, window.stride)},
                        {"pads", Shape(4, window.padding)}};
  return attributes;
}

// Writes one layer, and returns its output. Feature maps are NCHW, and `x_` has our own shape.
class LayerWriter {
 public:
  LayerWriter(OnnxWriter& out, const Model& model, const Layer& layer,
              std::vector<std::string> inputs, Shape x, Shape y)
      : out_(out),
        model_(model),
        layer_(layer),
        inputs_(std::move(inputs)),
        x_(std::move(x)),
        y_(std::move(y)) {}

  std::string operator()(const ConvLayer& layer) {
    Attributes attributes = window_attributes(layer.window);
    attributes.emplace_back("group", x_[3] / tensor("weight").shape[1]);
    return out_.node("Conv", with_bias({inputs_[0], weight()}, layer.bias), attributes);
  }

  std::string operator()(const LinearLayer& layer) {
    return out_.node("Gemm", with_bias({(*this)(FlattenLayer()), weight()}, layer.bias),
                     {{"transB", 1}});
  }

  std::string operator()(const BatchNormLayer& layer) {
    for (const char* name : {"weight", "bias", "running_mean", "running_var"})
      inputs_.push_back(stored(name));
    return out_.node("BatchNormalization", inputs_, {{"epsilon", layer.epsilon}});
  }

  std::string operator()(const ReluLayer& layer) {
    if (layer.activation == Activation::relu) return out_.node("Relu", inputs_);
    return out_.node("Clip", {inputs_[0], scalar(0), scalar(kRelu6Limit)});
  }

  std::string operator()(const LocalResponseNormLayer& layer) {
    if (layer.size % 2 == 1) {
      return out_.node(
          "LRN", inputs_,
          {{"size", layer.size}, {"alpha", layer.alpha}, {"beta", layer.beta}, {"bias", layer.k}});
    }
    // ONNX's own leans the other way for an even size.
    const std::string squares =
        reshaped(out_.node("Mul", {inputs_[0], inputs_[0]}), {-1, 1, x_[3], x_[1] * x_[2]});
    const std::string mean = out_.node("AveragePool", {squares},
                                       {{"kernel_shape", Shape{layer.size, 1}},
                                        {"pads", Shape{layer.size / 2, 0, (layer.size - 1) / 2, 0}},
                                        {"count_include_pad", 1}});
    const std::string base =
        out_.node("Add", {out_.node("Mul", {mean, scalar(layer.alpha)}), scalar(layer.k)});
    return out_.node("Mul", {inputs_[0], reshaped(out_.node("Pow", {base, scalar(-layer.beta)}),
                                                  {-1, x_[3], x_[1], x_[2]})});
  }

  // Runtimes differ on ceil_mode, so its overhang is spelled as padding.
  std::string operator()(const MaxPoolLayer& layer) {
    const Window& window = layer.window;
    Attributes attributes = window_attributes(window);
    Shape& pads = std::get<Shape>(attributes.back().second);
    for (const int axis : {1, 2}) {
      pads[axis + 1] = std::max<std::int64_t>(
          window.padding, (y_[axis] - 1) * window.stride + window.size - x_[axis] - window.padding);
    }
    return out_.node("MaxPool", inputs_, attributes);
  }

  std::string operator()(const AveragePoolLayer& layer) {
    if (layer.window.ceil) return by_matrices(layer.window);
    Attributes attributes = window_attributes(layer.window);
    attributes.emplace_back("count_include_pad", 1);
    return out_.node("AveragePool", inputs_, attributes);
  }

  std::string operator()(const AdaptiveAveragePoolLayer& layer) {
    if (x_ == y_) return inputs_[0];
    if (x_[1] % layer.size != 0 || x_[2] % layer.size != 0) return by_matrices(std::nullopt);
    const Shape window{x_[1] / layer.size, x_[2] / layer.size};
    return out_.node("AveragePool", inputs_, {{"kernel_shape", window}, {"strides", window}});
  }

  std::string operator()(const GlobalAveragePoolLayer& /*layer*/) {
    return out_.node("Flatten", {out_.node("GlobalAveragePool", inputs_)});
  }

  std::string operator()(const AddLayer& /*layer*/) {
    std::string sum = inputs_[0];
    for (const std::string& term : std::span(inputs_).subspan(1))
      sum = out_.node("Add", {sum, term});
    return sum;
  }

  std::string operator()(const ConcatLayer& /*layer*/) {
    return out_.node("Concat", inputs_, {{"axis", 1}});
  }

  std::string operator()(const FlattenLayer& /*layer*/) {
    return x_.size() == 2 ? inputs_[0] : out_.node("Flatten", inputs_);
  }

  std::string operator()(const LstmLayer& layer) {
    const std::int64_t features = tensor("weight_ih_l0").shape[1];
    const std::int64_t steps = TensorType{DType::f32, x_}.sample_elements() / features;
    const std::string pixels = x_.size() == 4 ? permuted(inputs_[0], {0, 2, 3, 1}) : inputs_[0];
    const std::string sequence = permuted(reshaped(pixels, {-1, steps, features}), {1, 0, 2});
    const std::int64_t gates = std::int64_t{kLstmGates} * layer.units;
    const std::string result =
        out_.node("LSTM",
                  {sequence, reordered({"weight_ih_l0"}, {1, gates, features}),
                   reordered({"weight_hh_l0"}, {1, gates, layer.units}),
                   reordered({"bias_ih_l0", "bias_hh_l0"}, {1, 2 * gates})},
                  {{"hidden_size", layer.units}}, layer.whole_sequence ? 0 : 1);
    return layer.whole_sequence ? permuted(result, {2, 3, 0, 1})
                                : reshaped(result, {-1, layer.units});
  }

  std::string operator()(const DropoutLayer& /*layer*/) { return inputs_[0]; }
  std::string operator()(const AuxiliaryLossLayer& /*layer*/) { return inputs_[0]; }

 private:
  const HostTensor& tensor(const char* name) const {
    return model_.weights.at(layer_.name + '.' + name);
  }
  std::string stored(const char* name) {
    return out_.floats(tensor(name), layer_.name + '.' + name);
  }
  std::string scalar(float value) { return out_.floats({{}, {value}}); }
  std::string reshaped(const std::string& x, const Shape& shape) {
    return out_.node("Reshape", {x, out_.integers(shape)});
  }
  std::string permuted(const std::string& x, const Shape& order) {
    return out_.node("Transpose", {x}, {{"perm", order}});
  }

  std::vector<std::string> with_bias(std::vector<std::string> inputs, bool bias) {
    if (bias) inputs.push_back(stored("bias"));
    return inputs;
  }

  std::string weight() {
    if (!model_.spec.quantization.int8_layers.contains(layer_.name)) return stored("weight");
    const CodedWeight coded = CodedWeight::of(tensor("weight"), 8);
    const std::vector<std::int8_t> codes(coded.codes.values.begin(), coded.codes.values.end());
    const std::vector<std::byte> zeros(coded.scales.values.size());
    return out_.node("DequantizeLinear",
                     {out_.constant(layer_.name + ".weight", onnx::TensorProto::INT8,
                                    coded.codes.shape, std::as_bytes(std::span(codes))),
                      out_.floats(coded.scales),
                      out_.constant("", onnx::TensorProto::INT8, coded.scales.shape, zeros)},
                     {{"axis", 0}});
  }

  // An average pool that ONNX has no op for, as a matrix on either side.
  std::string by_matrices(const std::optional<Window>& window) {
    const auto matrix = [&](int axis, bool transposed) {
      const Bins bins{window, x_[axis], y_[axis]};
      HostTensor terms{
          transposed ? Shape{bins.inputs, bins.outputs} : Shape{bins.outputs, bins.inputs},
          std::vector<float>(bins.inputs * bins.outputs)};
      for (std::int64_t to = 0; to < bins.outputs; ++to) {
        for (std::int64_t from = bins[to].inside.begin; from < bins[to].inside.end; ++from) {
          terms.values[transposed ? from * bins.outputs + to : to * bins.inputs + from] =
              1 / static_cast<float>(bins[to].divisor);
        }
      }
      return out_.floats(terms);
    };
    return out_.node("MatMul",
                     {matrix(1, false), out_.node("MatMul", {inputs_[0], matrix(2, true)})});
  }

  // These tensors one after another, each with its gates in ONNX's order.
  std::string reordered(const std::vector<const char*>& names, const Shape& shape) {
    HostTensor all{shape};
    for (const char* name : names) {
      const std::vector<float>& values = tensor(name).values;
      const std::int64_t length = std::ssize(values) / kLstmGates;
      for (const LstmGate gate : {kInputGate, kOutputGate, kForgetGate, kCandidate})
        all.values.insert(all.values.end(), values.begin() + gate * length,
                          values.begin() + (gate + 1) * length);
    }
    return out_.floats(all);
  }

  OnnxWriter& out_;
  const Model& model_;
  const Layer& layer_;
  std::vector<std::string> inputs_;
  Shape x_;
  Shape y_;
};

// The symmetric grid covers the same range, so after a ReLU its steps are twice as large.
std::string rounded(OnnxWriter& out, const std::string& x, const ByteGrid& grid, bool symmetric) {
  const float symmetric_scale = std::max(grid.value(0) / -128, grid.value(255) / 127);
  const auto code = static_cast<std::byte>(symmetric ? 0 : grid.zero);
  const std::string scale = out.floats({{}, {symmetric ? symmetric_scale : grid.scale}});
  const std::string zero = out.constant(
      "", symmetric ? onnx::TensorProto::INT8 : onnx::TensorProto::UINT8, {}, {&code, 1});
  return out.node("DequantizeLinear", {out.node("QuantizeLinear", {x, scale, zero}), scale, zero});
}

void write_graph(const Model& model, bool symmetric, onnx::GraphProto& graph) {
  const ForwardGraph forward = model.spec.forward(1, Mode::inference);
  const auto shape_of = [&](const std::string& layer) {
    return forward.graph.type(forward.outputs.at(layer)).shape;
  };
  const Shape input = shape_of(kInputName);
  OnnxWriter::describe(*graph.add_input(), "images", {1, input[3], input[1], input[2]});
  OnnxWriter::describe(*graph.add_output(), "logits", forward.graph.type(forward.logits).shape);
  OnnxWriter out(graph);
  std::map<std::string, std::string> outputs;
  const auto finish = [&](const std::string& layer, const std::string& output) {
    const auto grid = model.spec.quantization.grids.find(layer);
    outputs[layer] = grid != model.spec.quantization.grids.end()
                         ? rounded(out, output, grid->second, symmetric)
                         : output;
  };
  out.begin(kInputName);
  finish(kInputName, "images");
  const Network layers = model.spec.layers();
  for (const Layer& layer : layers) {
    if (!forward.outputs.contains(layer.name)) continue;
    std::vector<std::string> inputs;
    for (const std::string& name : layer.inputs) inputs.push_back(outputs.at(name));
    out.begin(layer.name);
    finish(layer.name, std::visit(LayerWriter(out, model, layer, inputs, shape_of(layer.inputs[0]),
                                              shape_of(layer.name)),
                                  layer.kind));
  }
  out.node("Identity", {outputs.at(layers.back().name)});
  graph.mutable_node()->rbegin()->set_output(0, "logits");
}

}  // namespace

std::string to_onnx(const Model& model, bool symmetric) {
  onnx::ModelProto file;
  file.set_ir_version(kIrVersion);
  file.set_producer_name("flatout");
  file.add_opset_import()->set_version(kOpset);
  file.mutable_graph()->set_name(model.spec.network->name);
  write_graph(model, symmetric, *file.mutable_graph());
  for (const auto& [key, value] : to_onnx_metadata(model.spec)) {
    onnx::StringStringEntryProto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (file.ByteSizeLong() > INT32_MAX) {
    reject("the model takes {}, but an ONNX file holds 2 GB; quantize it first",
           format_bytes(static_cast<std::int64_t>(file.ByteSizeLong())));
  }
  return file.SerializeAsString();
}

}  // namespace flatout

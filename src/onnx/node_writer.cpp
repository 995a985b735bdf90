#include "onnx/node_writer.h"

#include <algorithm>
#include <typeindex>

#include "base/error.h"
#include "models/coded_weights.h"
#include "onnx/constants.h"
#include "onnx/formula.h"
#include "ops/attention.h"
#include "ops/batch_norm.h"
#include "ops/bins.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/layer_norm.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/local_response_norm.h"
#include "ops/lstm.h"
#include "ops/mix_rows.h"
#include "ops/mix_steps.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/shift.h"
#include "ops/unary.h"

namespace flatout::inline onnx {
namespace {

using Attributes = std::vector<OnnxWriter::Attribute>;

Attributes window_attributes(const Window& window) {
  Attributes attributes{{"kernel_shape", Shape(2, window.size)},
                        {"strides", Shape(2, window.stride)},
                        {"pads", Shape(4, window.padding)}};
  return attributes;
}

// A rule for each op. `x_` and `y_` are the shapes of the first input and output, in our layout.
class NodeWriter {
 public:
  NodeWriter(OnnxWriter& out, const Model& model, const ForwardGraph& forward, const Node& node,
             WrittenValues& values)
      : out_(out),
        model_(model),
        forward_(forward),
        node_(node),
        values_(values),
        x_(forward.graph.type(node.inputs[0]).shape),
        y_(forward.graph.type(node.outputs[0]).shape),
        layout_(wanted_layout()) {
    for (const ValueId input : node.inputs) {
      if (values.contains(input)) inputs_.push_back(values.name(input, layout_));
    }
  }

  WrittenValues::Written write() {
    using W = NodeWriter;
    static const std::map<std::type_index, Rule> kRules{
        rule(&W::conv),        rule(&W::linear),       rule(&W::batch_norm),
        rule(&W::relu),        rule(&W::unary),        rule(&W::local_response_norm),
        rule(&W::max_pool),    rule(&W::average_pool), rule(&W::adaptive_pool),
        rule(&W::global_pool), rule(&W::add),          rule(&W::concat),
        rule(&W::flatten),     rule(&W::lstm),         rule(&W::layer_norm),
        rule(&W::scale),       rule(&W::attention),    rule(&W::shift),
        rule(&W::reshape),     rule(&W::mix_steps)};
    const Op& op = *node_.op;
    const auto found = kRules.find(typeid(op));
    if (found == kRules.end()) fail("{} \"{}\" has no rule for ONNX", op.name(), node_.name);
    return {found->second(*this), layout_};
  }

 private:
  using Rule = std::function<std::string(NodeWriter&)>;

  template <class OpType>
  static std::pair<const std::type_index, Rule> rule(
      std::string (NodeWriter::*write_op)(const OpType&)) {
    return {typeid(OpType),
            [=](NodeWriter& writer) { return (writer.*write_op)(*writer.node_.as<OpType>()); }};
  }

  template <class... OpTypes>
  bool is_one_of() const {
    return (... || (node_.as<OpTypes>() != nullptr));
  }

  // A linear layer on each position is a 1x1 convolution whose stored weight is a matrix.
  bool is_linear_on_positions() const {
    return is_one_of<Conv>() && tensor(node_.inputs[Conv::kWeight]).shape.size() == 2;
  }

  bool is_padding() const {
    return is_one_of<Shift>() && node_.input(Shift::kTable) == kNoValue && y_[1] >= x_[1];
  }

  // Of the node's inputs and its output.
  MapLayout wanted_layout() const {
    if (is_one_of<Relu, Unary, Add, Scale, GlobalAveragePool>())
      return values_.layout_of(node_.inputs[0]);
    const bool by_position =
        is_linear_on_positions() ||
        (is_one_of<LayerNorm, Attention, Shift, Reshape, MixSteps>() && !is_padding());
    return by_position ? MapLayout::channels_last : MapLayout::channels_first;
  }

  std::string conv(const Conv& op) {
    if (is_linear_on_positions()) return linear_on_positions();
    Attributes attributes = window_attributes(op.window);
    attributes.emplace_back("group", op.groups);
    return out_.node("Conv", with_bias({inputs_[0], weight(Conv::kWeight)}, Conv::kBias),
                     attributes);
  }

  std::string linear(const Linear& /*op*/) {
    const std::string x = x_.size() == 2 ? inputs_[0] : out_.node("Flatten", inputs_);
    return out_.node("Gemm", with_bias({x, weight(Linear::kWeight)}, Linear::kBias),
                     {{"transB", 1}});
  }

  std::string linear_on_positions() {
    std::string product = out_.node("MatMul", {inputs_[0], weight(Conv::kWeight, true)});
    if (node_.input(Conv::kBias) == kNoValue) return product;
    return out_.node("Add", {product, stored(Conv::kBias)});
  }

  std::string layer_norm(const LayerNorm& op) {
    out_.need_opset(17);
    return out_.node("LayerNormalization",
                     {inputs_[0], stored(LayerNorm::kScale), stored(LayerNorm::kShift)},
                     {{"axis", -1}, {"epsilon", op.epsilon}});
  }

  std::string scale(const Scale& /*op*/) {
    const ValueId factor = node_.inputs[Scale::kFactor];
    const std::int64_t channels = x_.back();
    const bool is_first = x_.size() == 4 && layout_ == MapLayout::channels_first;
    if (!values_.contains(factor)) {
      const Shape shape = is_first ? Shape{channels, 1, 1} : Shape{channels};
      return out_.node("Mul",
                       {inputs_[0], out_.floats({shape, tensor(factor).values}, name_of(factor))});
    }
    if (forward_.graph.type(factor).shape.size() == x_.size()) return out_.node("Mul", inputs_);
    const Shape of_map = is_first ? Shape{-1, channels, 1, 1} : Shape{-1, 1, channels};
    return out_.node(
        "Mul",
        {inputs_[0], out_.reshaped(inputs_[1], x_.size() == 4 ? of_map : Shape{-1, channels})});
  }

  std::string attention(const Attention& op) {
    const AttentionShape shape(forward_.graph.type(node_.inputs[0]), op.heads);
    const auto by_heads = [&](AttentionShape::Part part, const Shape& order) {
      const std::string third =
          out_.sliced(inputs_[0], 2, {part * shape.width(), (part + 1) * shape.width()});
      return out_.permuted(out_.reshaped(third, {-1, shape.tokens, shape.heads, shape.depth}),
                           order);
    };
    const std::string queries =
        out_.node("Mul", {by_heads(AttentionShape::kQueries, {0, 2, 1, 3}),
                          scalar(static_cast<float>(shape.score_factor()))});
    const std::string scores =
        out_.node("MatMul", {queries, by_heads(AttentionShape::kKeys, {0, 2, 3, 1})});
    const std::string mixed =
        out_.node("MatMul", {out_.node("Softmax", {scores}, {{"axis", -1}}),
                             by_heads(AttentionShape::kValues, {0, 2, 1, 3})});
    return out_.reshaped(out_.permuted(mixed, {0, 2, 1, 3}), {-1, shape.tokens, shape.width()});
  }

  std::string shift(const Shift& op) {
    if (node_.input(Shift::kTable) != kNoValue) return tokens();
    const std::int64_t top = op.displacement.down;
    const std::int64_t left = op.displacement.across;
    if (!is_padding()) return out_.sliced(inputs_[0], 1, {-top, y_[1] - top});
    return out_.node("Pad", {inputs_[0], out_.integers({0, 0, top, left, 0, 0, y_[1] - x_[1] - top,
                                                        y_[2] - x_[2] - left})});
  }

  // With the node that makes the table, whose positions are written as resampled for this input.
  std::string tokens() {
    const Node& mixing = first_node_of_layer();
    const ValueId stored_table = mixing.inputs[MixRows::kTable];
    const ValueId first = mixing.inputs[MixRows::kFirst];
    HostTensor table{{1, y_[1], y_[3]}, std::vector<float>(y_[1] * y_[3])};
    mixing.as<MixRows>()->mixture->apply(tensor(stored_table).values.data(), y_[3],
                                         table.values.data());
    const std::string batch = out_.sliced(out_.node("Shape", {inputs_[0]}), 0, {0, 1});
    const std::string class_tokens =
        out_.node("Expand", {out_.floats(tensor(first), name_of(first)),
                             out_.node("Concat", {batch, out_.integers({1, 1})}, {{"axis", 0}})});
    return out_.node("Add", {out_.node("Concat", {class_tokens, inputs_[0]}, {{"axis", 1}}),
                             out_.floats(table, name_of(stored_table))});
  }

  std::string batch_norm(const BatchNorm& op) {
    for (const int position :
         {BatchNorm::kScale, BatchNorm::kShift, BatchNorm::kMean, BatchNorm::kVariance})
      inputs_.push_back(stored(position));
    return out_.node("BatchNormalization", inputs_, {{"epsilon", op.epsilon}});
  }

  std::string relu(const Relu& op) {
    if (op.clamp == Clamp::relu) return out_.node("Relu", inputs_);
    return out_.node("Clip", {inputs_[0], scalar(0), scalar(kRelu6Limit)});
  }

  std::string unary(const Unary& op) { return spelled(formula_of(op.function)); }

  std::string local_response_norm(const LocalResponseNorm& op) {
    const LocalResponse& response = op.response;
    if (response.size % 2 == 1) {
      return out_.node("LRN", inputs_,
                       {{"size", response.size},
                        {"alpha", response.alpha},
                        {"beta", response.beta},
                        {"bias", response.k}});
    }
    // ONNX's own leans the other way for an even size.
    const std::string squares =
        out_.reshaped(out_.node("Mul", {inputs_[0], inputs_[0]}), {-1, 1, x_[3], x_[1] * x_[2]});
    const std::string mean =
        out_.node("AveragePool", {squares},
                  {{"kernel_shape", Shape{response.size, 1}},
                   {"pads", Shape{response.size / 2, 0, (response.size - 1) / 2, 0}},
                   {"count_include_pad", 1}});
    const std::string base =
        out_.node("Add", {out_.node("Mul", {mean, scalar(response.alpha)}), scalar(response.k)});
    return out_.node("Mul",
                     {inputs_[0], out_.reshaped(out_.node("Pow", {base, scalar(-response.beta)}),
                                                {-1, x_[3], x_[1], x_[2]})});
  }

  // Runtimes differ on ceil_mode, so its overhang is spelled as padding.
  std::string max_pool(const MaxPool& op) {
    const Window& window = op.window;
    Attributes attributes = window_attributes(window);
    Shape& pads = std::get<Shape>(attributes.back().second);
    for (const int axis : {1, 2}) {
      pads[axis + 1] = std::max<std::int64_t>(
          window.padding, (y_[axis] - 1) * window.stride + window.size - x_[axis] - window.padding);
    }
    return out_.node("MaxPool", inputs_, attributes);
  }

  std::string average_pool(const AveragePool& op) {
    if (op.window.ceil) return by_matrices(op.window);
    Attributes attributes = window_attributes(op.window);
    attributes.emplace_back("count_include_pad", 1);
    return out_.node("AveragePool", inputs_, attributes);
  }

  std::string adaptive_pool(const AdaptiveAveragePool& op) {
    if (x_[1] % op.height != 0 || x_[2] % op.width != 0) return by_matrices(std::nullopt);
    const Shape window{x_[1] / op.height, x_[2] / op.width};
    return out_.node("AveragePool", inputs_, {{"kernel_shape", window}, {"strides", window}});
  }

  std::string global_pool(const GlobalAveragePool& op) {
    if (layout_ == MapLayout::channels_last) {
      const OnnxWriter::Attribute keep{"keepdims", op.keeps_a_pixel ? 1 : 0};
      // From opset 18 on, the axes are an input.
      return out_.opset() >= 18 ? out_.node("ReduceMean", {inputs_[0], out_.integers({1})}, {keep})
                                : out_.node("ReduceMean", inputs_, {{"axes", Shape{1}}, keep});
    }
    const std::string pixel = out_.node("GlobalAveragePool", inputs_);
    return op.keeps_a_pixel ? pixel : out_.node("Flatten", {pixel});
  }

  std::string add(const Add& /*op*/) { return out_.node("Add", inputs_); }
  std::string concat(const Concat& /*op*/) { return out_.node("Concat", inputs_, {{"axis", 1}}); }
  std::string flatten(const Flatten& /*op*/) { return out_.node("Flatten", inputs_); }

  std::string reshape(const Reshape& /*op*/) {
    return out_.reshaped(inputs_[0], {-1, y_[1], y_[3]});
  }

  std::string mix_steps(const MixSteps& op) {
    return out_.node("MatMul", {out_.floats({{op.rows(), op.steps}, op.matrix}), inputs_[0]});
  }

  // With the nodes that add_lstm puts before it: perhaps a reshape, and the input projection.
  std::string lstm(const Lstm& op) {
    const Node& projection = *(&node_ - 1);
    const ValueId x = first_node_of_layer().inputs[0];
    const std::int64_t features = forward_.graph.type(projection.inputs[Conv::kX]).channels();
    const std::int64_t gates = x_[3];
    const std::int64_t units = gates / kLstmGates;
    const std::string pixels = values_.name(x, MapLayout::channels_last);
    const std::string sequence =
        out_.permuted(out_.reshaped(pixels, {-1, x_[1] * x_[2], features}), {1, 0, 2});
    const std::string result = out_.node(
        "LSTM",
        {sequence, reordered({projection.inputs[Conv::kWeight]}, {1, gates, features}),
         reordered({node_.inputs[Lstm::kWeight]}, {1, gates, units}),
         reordered({projection.inputs[Conv::kBias], node_.inputs[Lstm::kBias]}, {1, 2 * gates})},
        {{"hidden_size", units}}, op.whole_sequence ? 0 : 1);
    return op.whole_sequence ? out_.permuted(result, {2, 3, 0, 1})
                             : out_.reshaped(result, {-1, units});
  }

  std::string spelled(const Formula& formula) {
    if (formula.is_x()) return inputs_[0];
    if (formula.constant) return scalar(*formula.constant);
    std::vector<std::string> operands;
    for (const Formula& operand : formula.operands) operands.push_back(spelled(operand));
    return out_.node(formula.op.c_str(), operands,
                     formula.alpha ? Attributes{{"alpha", *formula.alpha}} : Attributes());
  }

  const Node& first_node_of_layer() const {
    return *std::ranges::find(forward_.graph.nodes, node_.name, &Node::name);
  }
  const std::string& name_of(ValueId parameter) const {
    return forward_.graph.values[parameter].name;
  }
  const HostTensor& tensor(ValueId parameter) const {
    return model_.weights.at(name_of(parameter));
  }
  std::string stored(int position) {
    return out_.floats(tensor(node_.inputs[position]), name_of(node_.inputs[position]));
  }
  std::string scalar(float value) { return out_.floats({{}, {value}}); }

  std::vector<std::string> with_bias(std::vector<std::string> inputs, int position) {
    if (node_.input(position) != kNoValue) inputs.push_back(stored(position));
    return inputs;
  }

  // MatMul takes its matrix with the outputs last.
  std::string weight(int position, bool outputs_last = false) {
    const ValueId parameter = node_.inputs[position];
    const auto arranged = [&](const HostTensor& matrix) {
      return outputs_last ? transposed(matrix, {1, 0}) : matrix;
    };
    if (!model_.spec.quantization.int8_layers.contains(node_.name))
      return out_.floats(arranged(tensor(parameter)), name_of(parameter));
    CodedWeight coded = CodedWeight::of(tensor(parameter), 8);
    coded.codes = arranged(coded.codes);
    const std::vector<std::int8_t> codes(coded.codes.values.begin(), coded.codes.values.end());
    const std::vector<std::byte> zeros(coded.scales.values.size());
    return out_.node("DequantizeLinear",
                     {out_.constant(name_of(parameter), ::onnx::TensorProto::INT8,
                                    coded.codes.shape, std::as_bytes(std::span(codes))),
                      out_.floats(coded.scales),
                      out_.constant("", ::onnx::TensorProto::INT8, coded.scales.shape, zeros)},
                     {{"axis", outputs_last ? 1 : 0}});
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
  std::string reordered(const std::vector<ValueId>& parameters, const Shape& shape) {
    HostTensor all{shape};
    for (const ValueId parameter : parameters) {
      const std::vector<float>& values = tensor(parameter).values;
      const std::int64_t length = std::ssize(values) / kLstmGates;
      for (const LstmGate gate : {kInputGate, kOutputGate, kForgetGate, kCandidate})
        all.values.insert(all.values.end(), values.begin() + gate * length,
                          values.begin() + (gate + 1) * length);
    }
    return out_.floats(all);
  }

  OnnxWriter& out_;
  const Model& model_;
  const ForwardGraph& forward_;
  const Node& node_;
  WrittenValues& values_;
  std::vector<std::string> inputs_;  // those that are not parameters
  Shape x_;
  Shape y_;
  MapLayout layout_;
};

}  // namespace

WrittenValues::Written write_node(OnnxWriter& out, const Model& model, const ForwardGraph& forward,
                                  const Node& node, WrittenValues& values) {
  return NodeWriter(out, model, forward, node, values).write();
}

bool is_written_later(const Graph& graph, const Node& node) {
  if (node.as<MixRows>() != nullptr) return true;
  return node.as<Lstm>() == nullptr && std::ranges::any_of(graph.nodes, [&](const Node& other) {
           return other.as<Lstm>() != nullptr && other.name == node.name;
         });
}

}  // namespace flatout::inline onnx

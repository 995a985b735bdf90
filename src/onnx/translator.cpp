#include "onnx/translator.h"

#include <fmt/ranges.h>
#include <utility>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "onnx/layer_list.h"
#include "onnx/terms.h"

namespace flatout::inline onnx {
namespace {

constexpr std::int64_t kFreeSide = 224;

class Translator {
 public:
  Translator(const ::onnx::GraphProto& graph, const std::filesystem::path& folder)
      : folder_(folder) {
    for (const ::onnx::TensorProto& tensor : graph.initializer())
      initializers_[tensor.name()] = &tensor;
    list_unknown_ops(graph);
    if (!problems_.empty()) refuse();
    read_input(graph);
    for (const ::onnx::NodeProto& node : graph.node()) {
      is_last_node_ = &node == &*graph.node().rbegin();
      add(node);
    }
    if (!problems_.empty()) refuse();
    if (graph.output_size() != 1)
      reject("it has {} outputs, but a classifier has one; export it in eval mode",
             graph.output_size());
    const Term& scores = term(graph.output(0).name());
    if (scores.kind != Term::Kind::layer || scores.shape.size() != 2 ||
        scores.layer != layers_.last() || !scores.formula.is_x() ||
        layers_.has_after_head(unary_name(UnaryFunction::sigmoid)))
      reject("its output is not a score for each class; export a classifier");
    result_.classes = scores.shape[1];
    result_.network_file = layers_.network_file(result_.input[1], result_.classes, result_.weights);
    for (const Channel& channel : normalised_) {
      result_.factors.push_back(channel.factor);
      result_.offsets.push_back(channel.offset);
    }
  }

  Translation& result() { return result_; }

 private:
  using Rule = Term (Translator::*)();
  static const std::map<std::string, Rule>& rules() {
    using T = Translator;
    static const std::map<std::string, Rule> kRules{{"Conv", &T::conv},
                                                    {"Gemm", &T::linear},
                                                    {"MatMul", &T::linear},
                                                    {"BatchNormalization", &T::batch_norm},
                                                    {"Relu", &T::relu},
                                                    {"Clip", &T::clip},
                                                    {"LRN", &T::local_response_norm},
                                                    {"MaxPool", &T::pool},
                                                    {"AveragePool", &T::pool},
                                                    {"GlobalAveragePool", &T::global_pool},
                                                    {"ReduceMean", &T::reduce_mean},
                                                    {"Add", &T::arithmetic},
                                                    {"Sub", &T::arithmetic},
                                                    {"Mul", &T::arithmetic},
                                                    {"Div", &T::arithmetic},
                                                    {"Concat", &T::concat},
                                                    {"Flatten", &T::flatten},
                                                    {"Reshape", &T::reshape},
                                                    {"Squeeze", &T::squeeze},
                                                    {"Unsqueeze", &T::unsqueeze},
                                                    {"Gather", &T::pick},
                                                    {"Slice", &T::pick},
                                                    {"Shape", &T::extents},
                                                    {"Constant", &T::constant},
                                                    {"Identity", &T::identity},
                                                    {"Dropout", &T::identity},
                                                    {"Sigmoid", &T::sigmoid},
                                                    {"Softmax", &T::softmax},
                                                    {"LogSoftmax", &T::softmax}};
    return kRules;
  }

  void list_unknown_ops(const ::onnx::GraphProto& graph) {
    for (const ::onnx::NodeProto& node : graph.node()) {
      const bool standard = node.domain().empty() || node.domain() == "ai.onnx";
      if (!standard || !rules().contains(node.op_type()))
        problems_.insert(standard ? node.op_type() : node.domain() + '.' + node.op_type());
    }
  }

  [[noreturn]] void refuse() const {
    reject(
        "it uses ops that flatout cannot import: {}; use a float model made of the layers of "
        "network files, or run this one with ONNX Runtime",
        fmt::join(problems_, ", "));
  }

  void read_input(const ::onnx::GraphProto& graph) {
    for (const ::onnx::ValueInfoProto& input : graph.input()) {
      if (initializers_.contains(input.name())) continue;
      if (!result_.input.empty())
        reject("it has several inputs, but a classifier has one; export only that");
      Term& image = terms_[input.name()] = {Term::Kind::image};
      for (const auto& extent : input.type().tensor_type().shape().dim()) {
        result_.input.push_back(std::clamp<std::int64_t>(extent.dim_value(), 0, 1 << 20));
        image.shape.push_back(image.shape.empty()        ? 1
                              : result_.input.back() > 0 ? result_.input.back()
                                                         : kFreeSide);
      }
      if (image.shape.size() != 4 || (image.shape[1] != 1 && image.shape[1] != 3))
        reject(
            "its input is {}, but must be [batch, 1 or 3, height, width]; export it from PyTorch",
            to_string(result_.input));
      for (std::int64_t channel = 0; channel < image.shape[1]; ++channel)
        image.channels.push_back({channel});
    }
    if (result_.input.empty()) reject("it has no input; export the model again");
  }

  void add(const ::onnx::NodeProto& node) {
    node_ = &node;
    // What follows a node that failed cannot be judged.
    const bool follows = std::ranges::any_of(
        node.input(), [&](const std::string& name) { return failed_.contains(name); });
    try {
      require(node.output_size() > 0, "without an output");
      if (!follows) {
        terms_[node.output(0)] = (this->*rules().at(node.op_type()))();
        return;
      }
    } catch (const Unsupported& problem) {
      problems_.insert(node.op_type() + ' ' + problem.what());
    }
    failed_.insert(node.output().begin(), node.output().end());
  }

  Term& term(const std::string& name) {
    if (const auto stored = initializers_.find(name); !terms_.contains(name)) {
      if (stored == initializers_.end())
        reject("nothing in it makes \"{}\"; export the model again", name);
      terms_[name] = {.tensor =
                          std::make_shared<HostTensor>(read_onnx_tensor(*stored->second, folder_))};
    }
    return terms_.at(name);
  }
  bool has(int position) const {
    return position < node_->input_size() && !node_->input(position).empty();
  }
  // If the input is an activation that has no layer yet, this adds that layer.
  const Term& input(int position) {
    require(has(position), "with too few inputs");
    Term& found = term(node_->input(position));
    require(!found.is_probability, "after a softmax");
    if (!found.formula.is_x()) {
      const std::optional<UnaryFunction> function = function_of(std::exchange(found.formula, {}));
      require(function.has_value(), "after an unknown activation");
      found.layer = layers_.add(std::string(unary_name(*function)), {found.layer}, "", "");
    }
    return found;
  }
  const HostTensor& fixed(int position) {
    require(input(position).kind == Term::Kind::constant, "with computed parameters");
    return *input(position).tensor;
  }
  OnnxAttributes attributes() const { return OnnxAttributes(*node_); }
  // Newer opsets have turned these from attributes into inputs.
  Shape numbers(const char* attribute, int position) {
    return has(position) ? whole_numbers(fixed(position)) : attributes().list(attribute);
  }

  // An input that a layer can read.
  Term features(int position, std::size_t rank = 0) {
    Term x = input(position);
    require(x.kind == Term::Kind::layer || x.kind == Term::Kind::image, "on a constant");
    require(rank == 0 || x.shape.size() == rank, "on a tensor of this rank");
    if (x.kind == Term::Kind::layer) return x;
    bool in_order = x.shape.size() == 4 && std::ssize(x.channels) == result_.input[1];
    for (std::int64_t c = 0; c < std::ssize(x.channels); ++c)
      in_order = in_order && x.channels[c].source == c;
    require(in_order && (normalised_.empty() || normalised_ == x.channels),
            "on a rearranged image");
    normalised_ = x.channels;
    return {Term::Kind::layer, nullptr, {}, kInputName, x.shape};
  }

  Term layer(const std::string& type, const std::vector<Term>& inputs, const std::string& keys,
             Shape shape) {
    std::vector<std::string> names;
    for (const Term& x : inputs) names.push_back(x.layer);
    const std::string name = layers_.add(type, names, keys, has(1) ? node_->input(1) : "");
    return {Term::Kind::layer, nullptr, {}, name, std::move(shape)};
  }

  Term weighted(const std::string& type, const Term& x, const std::string& keys, Shape shape,
                HostTensor weight) {
    Term y = layer(type, {x}, keys, std::move(shape));
    result_.weights[y.layer + ".weight"] = std::move(weight);
    if (has(2))
      result_.weights[y.layer + ".bias"] = {{std::ssize(fixed(2).values)}, fixed(2).values};
    return y;
  }

  static std::string keys_of(const Window& window) {
    return fmt::format("size = {}\nstride = {}\npadding = {}\n{}", window.size, window.stride,
                       window.padding, window.ceil ? "ceil = true\n" : "");
  }

  Term conv() {
    const Term x = features(0, 4);
    const HostTensor& weight = fixed(1);
    require(weight.shape.size() == 4, "that is not 2-D");
    const Window shape =
        read_window(attributes(), {weight.shape[2], weight.shape[3]}, x.shape, false);
    return weighted("conv", x,
                    keys_of(shape) + fmt::format("groups = {}\n", attributes().whole("group", 1)),
                    slid(shape, x.shape, weight.shape[0]), weight);
  }

  Term linear() {
    const OnnxAttributes given = attributes();
    require(given.number("alpha", 1) == 1 && given.number("beta", 1) == 1 &&
                given.whole("transA", 0) == 0,
            "with factors");
    const Term x = features(0, 2);
    HostTensor weight = fixed(1);
    require(weight.shape.size() == 2, "on a tensor of this rank");
    if (given.whole("transB", 0) == 0) {
      std::swap(weight.shape[0], weight.shape[1]);
      const std::vector<float>& values = fixed(1).values;
      for (std::int64_t i = 0; i < std::ssize(values); ++i)
        weight.values[i] = values[i % weight.shape[1] * weight.shape[0] + i / weight.shape[1]];
    }
    const Shape y{1, weight.shape[0]};
    return weighted("linear", x, "", y, std::move(weight));
  }

  Term batch_norm() {
    require(attributes().whole("training_mode", 0) == 0, "in training mode");
    const Term x = features(0);
    Term y = layer("batch_norm", {x},
                   fmt::format("epsilon = {}\n", attributes().number("epsilon", 1e-5F)), x.shape);
    int position = 0;
    for (const char* name : {".weight", ".bias", ".running_mean", ".running_var"})
      result_.weights[y.layer + name] = fixed(++position);
    return y;
  }

  Term relu() { return layer("relu", {features(0)}, "", input(0).shape); }

  Term clip() {
    const auto limit = [&](const char* name, int position, float otherwise) {
      return has(position) && fixed(position).values.size() == 1
                 ? fixed(position).values[0]
                 : attributes().number(name, otherwise);
    };
    const float most = limit("max", 2, HUGE_VALF);
    require(limit("min", 1, -HUGE_VALF) == 0 && (most == kRelu6Limit || most > 1e38F),
            "that is not ReLU6");
    return layer(most == kRelu6Limit ? "relu6" : "relu", {features(0)}, "", input(0).shape);
  }

  Term local_response_norm() {
    const OnnxAttributes given = attributes();
    require(given.whole("size", 0) % 2 == 1, "of an even size");
    return layer("local_response_norm", {features(0, 4)},
                 fmt::format("size = {}\nalpha = {}\nbeta = {}\nk = {}\n", given.whole("size", 0),
                             given.number("alpha", 1e-4F), given.number("beta", 0.75F),
                             given.number("bias", 1)),
                 input(0).shape);
  }

  Term pool() {
    Term x = features(0, 4);
    const bool maximum = node_->op_type() == "MaxPool";
    const Window shape =
        read_window(attributes(), attributes().list("kernel_shape"), x.shape, maximum);
    if (shape == Window()) return x;
    require(maximum || shape.padding == 0 || attributes().whole("count_include_pad", 0) != 0,
            "that leaves its padding uncounted");
    return layer(maximum ? "max_pool" : "avg_pool", {x}, keys_of(shape),
                 slid(shape, x.shape, x.shape[1]));
  }

  Term global_pool() {
    const Term x = features(0, 4);
    return layer("adaptive_avg_pool", {x}, "size = 1\n", {1, x.shape[1], 1, 1});
  }

  Term reduce_mean() {
    std::set<std::int64_t> axes;
    for (const std::int64_t axis : numbers("axes", 1)) axes.insert(axis < 0 ? axis + 4 : axis);
    require(axes == std::set<std::int64_t>{2, 3}, "over other axes than height and width");
    const Term mean = global_pool();
    return attributes().whole("keepdims", 1) != 0 ? mean : flattened(mean);
  }

  Term flattened(const Term& x) {
    if (x.shape.size() == 2) return x;
    require(x.shape[1] <= INT32_MAX / (x.shape[2] * x.shape[3]), "with a huge result");
    return layer("flatten", {x}, "", {1, x.shape[1] * x.shape[2] * x.shape[3]});
  }

  Term flatten() {
    require(attributes().whole("axis", 1) == 1, "from another axis than 1");
    return flattened(features(0));
  }

  Term reshape() {
    if (input(0).kind == Term::Kind::extents) return input(0);
    Term y = flattened(features(0));
    const Term& wanted = input(1);
    const Shape shape =
        wanted.kind == Term::Kind::constant ? whole_numbers(*wanted.tensor) : wanted.shape;
    require(wanted.kind != Term::Kind::layer && shape.size() == 2 &&
                (shape[1] == y.shape[1] || shape[1] == -1),
            "that does more than flatten");
    return y;
  }

  Term squeeze() {
    const Term& x = input(0);
    if (x.kind == Term::Kind::extents) return x;
    if (x.kind == Term::Kind::image) return pick_axis_back(x, 3);
    require(x.shape.size() == 4 && x.shape[2] * x.shape[3] == 1 && numbers("axes", 1).size() == 2,
            "that does more than flatten");
    return flattened(x);
  }

  Term unsqueeze() {
    const Term& x = input(0);
    return x.kind == Term::Kind::extents ? x : pick_axis_back(x, 4);
  }

  // One channel of the image, with or without an axis of its own.
  Term pick_axis_back(Term x, std::size_t rank) {
    require(x.kind == Term::Kind::image && x.channels.size() == 1 && x.shape.size() != rank &&
                numbers("axes", 1) == Shape{1},
            "on anything but a channel of the image");
    rank == 4 ? x.shape.insert(x.shape.begin() + 1, 1) : x.shape.erase(x.shape.begin() + 1);
    return x;
  }

  // Only the batch's size may be asked for, which a reshape then hands on.
  Term extents() {
    require(input(0).kind != Term::Kind::constant && attributes().whole("start", 0) == 0,
            "of more than the batch");
    return {.kind = Term::Kind::extents,
            .shape = attributes().whole("end", 0) == 1 ? Shape{1} : input(0).shape};
  }

  Term pick() {
    Term x = input(0);
    const bool gathers = node_->op_type() == "Gather";
    const Shape first = numbers("starts", 1);
    require(first.size() == 1 && (gathers || (first[0] >= 0 && first[0] < 4 &&
                                              numbers("ends", 2) == Shape{first[0] + 1})),
            "of several items");
    const Shape axes = gathers ? Shape{attributes().whole("axis", 0)} : numbers("axes", 3);
    if (x.kind == Term::Kind::extents) {
      require(first[0] == 0, "of more than the batch");
      return {.kind = Term::Kind::extents, .shape = {1}};
    }
    require(x.kind == Term::Kind::image && x.shape.size() == 4 && axes == Shape{1} &&
                first[0] >= 0 && first[0] < std::ssize(x.channels),
            "on anything but the image's channels");
    x.channels = {x.channels[first[0]]};
    x.shape[1] = 1;
    if (gathers && fixed(1).shape.empty()) x.shape.erase(x.shape.begin() + 1);
    return x;
  }

  Term concat() {
    std::vector<Term> parts;
    for (int position = 0; position < std::max(1, node_->input_size()); ++position)
      parts.push_back(input(position));
    Term whole = parts[0];
    if (whole.kind == Term::Kind::extents) {
      require(parts.size() == 2 && parts[1].kind == Term::Kind::constant, "of more than the batch");
      for (const std::int64_t extent : whole_numbers(*parts[1].tensor))
        whole.shape.push_back(extent);
      return whole;
    }
    const std::int64_t axis = attributes().whole("axis", 0);
    require(whole.shape.size() % 2 == 0 && whole.shape.size() > 1 &&
                (axis == 1 || axis + std::ssize(whole.shape) == 1),
            "along another axis than the channels");
    const bool of_image =
        std::ranges::count(parts, Term::Kind::image, &Term::kind) == std::ssize(parts);
    whole.shape[1] = 0;
    whole.channels.clear();
    for (int position = 0; position < std::ssize(parts); ++position) {
      Term& part = parts[position];
      if (!of_image) part = features(position, whole.shape.size());
      whole.shape[1] += part.shape[1];
      whole.channels.insert(whole.channels.end(), part.channels.begin(), part.channels.end());
    }
    return of_image            ? whole
           : parts.size() == 1 ? parts[0]
                               : layer("concat", parts, "", whole.shape);
  }

  // The node as one more step of an activation that takes several, if it can be that. The
  // activation becomes a layer when any other node reads it.
  std::optional<Term> activation_step() {
    std::optional<Term> result;
    std::vector<Formula> operands;
    for (const std::string& name : node_->input()) {
      const Term& operand = term(name);
      if (operand.kind == Term::Kind::constant && operand.tensor->values.size() == 1) {
        operands.emplace_back(operand.tensor->values[0]);
        continue;
      }
      if (operand.kind != Term::Kind::layer || operand.is_probability ||
          (result && result->layer != operand.layer))
        return std::nullopt;
      result = operand;
      operands.push_back(operand.formula);
    }
    if (result) result->formula = {node_->op_type(), operands};
    return result && is_part_of_a_function(result->formula) ? result : std::nullopt;
  }

  Term arithmetic() {
    if (const std::optional<Term> step = activation_step()) return *step;
    const std::string& op = node_->op_type();
    const int other = input(0).kind == Term::Kind::constant && (op == "Add" || op == "Mul") ? 0 : 1;
    Term x = input(1 - other);
    if (input(other).kind != Term::Kind::constant) {
      require(op == "Add", "of two feature maps");
      require(input(0).shape == input(1).shape, "that broadcasts");
      return layer("add", {features(0), features(1)}, "", x.shape);
    }
    const HostTensor& by = fixed(other);
    if (x.kind == Term::Kind::image) return scaled(x, op, by);
    // PyTorch writes some linear layers as MatMul and Add. Nothing else may have read the product.
    require(std::ranges::none_of(terms_,
                                 [&](const auto& entry) {
                                   return entry.second.layer == x.layer &&
                                          !entry.second.formula.is_x();
                                 }),
            "with a constant");
    require(op == "Add" && layers_.ends_in_linear() && x.layer == layers_.last() &&
                x.shape.size() == 2 && by.shape == Shape{x.shape[1]} &&
                result_.weights.emplace(x.layer + ".bias", by).second,
            "with a constant");
    terms_.erase(node_->input(1 - other));  // which no longer exists without the bias
    return x;
  }

  Term constant() {
    const OnnxAttributes given = attributes();
    HostTensor tensor{
        {}, {given.number("value_float", static_cast<float>(given.whole("value_int", 0)))}};
    if (const ::onnx::AttributeProto* value = given.find("value")) {
      tensor = read_onnx_tensor(value->t(), folder_);
    } else if (given.find("value_ints") != nullptr) {
      const Shape values = given.list("value_ints");
      tensor = {{std::ssize(values)}, {values.begin(), values.end()}};
    } else {
      require(given.find("value_float") != nullptr || given.find("value_int") != nullptr,
              "of this kind");
    }
    return {.tensor = std::make_shared<HostTensor>(std::move(tensor))};
  }

  Term identity() { return input(0); }

  // At the end it changes no answer, as flatout applies its own.
  Term softmax() {
    const std::int64_t axis = attributes().whole("axis", 1);
    require(axis == 1 || axis == -1, "along another axis than the classes");
    Term x = features(0, 2);
    x.is_probability = true;
    return x;
  }

  // Likewise on a lone score. Over several classes it would mean several labels, which is refused.
  // Before the end, it is an activation or a part of one.
  Term sigmoid() {
    if (!is_last_node_) {
      if (const std::optional<Term> step = activation_step()) return *step;
      Term y = features(0);
      y.formula = formula_of(UnaryFunction::sigmoid);
      return y;
    }
    Term x = features(0, 2);
    require(x.shape[1] == 1, "over several classes");
    x.is_probability = true;
    return x;
  }

  const std::filesystem::path& folder_;
  std::map<std::string, const ::onnx::TensorProto*> initializers_;
  std::map<std::string, Term> terms_;
  std::set<std::string> problems_;
  std::set<std::string> failed_;
  const ::onnx::NodeProto* node_ = nullptr;

  bool is_last_node_ = false;
  LayerList layers_;
  std::vector<Channel> normalised_;
  Translation result_;
};

}  // namespace

Translation translate(const ::onnx::GraphProto& graph, const std::filesystem::path& folder) {
  return std::move(Translator(graph, folder).result());
}

}  // namespace flatout::inline onnx

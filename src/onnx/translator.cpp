#include "onnx/translator.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "onnx/messages.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

constexpr std::int64_t kFreeSide = 224;

const Rules& all_rules() {
  static const Rules kRules = [] {
    Rules all;
    for (const auto part : {constant_rules, movement_rules, join_rules, elementwise_rules,
                            product_rules, window_rules, reduction_rules, norm_rules})
      all.merge(part());
    return all;
  }();
  return kRules;
}

[[noreturn]] void refuse(const std::set<std::string>& problems) {
  reject(
      "it uses ops that flatout cannot import: {}; use a float model made of the layers of "
      "network files, or run this one with ONNX Runtime",
      fmt::join(problems, ", "));
}

void refuse_unknown_ops(const ::onnx::GraphProto& graph) {
  std::set<std::string> unknown;
  for (const ::onnx::NodeProto& node : graph.node()) {
    const bool standard = node.domain().empty() || node.domain() == "ai.onnx";
    if (!standard || !all_rules().contains(node.op_type()))
      unknown.insert(standard ? node.op_type() : node.domain() + '.' + node.op_type());
  }
  if (!unknown.empty()) refuse(unknown);
}

struct GraphInput {
  std::string name;
  Shape declared;  // as NCHW, with 0 where it is free
  bool channels_last = false;

  Shape stored() const {
    const auto side = [&](int axis) { return declared[axis] > 0 ? declared[axis] : kFreeSide; };
    return {std::max<std::int64_t>(declared[0], 1), side(2), side(3), declared[1]};
  }
};

GraphInput read_input(const ::onnx::ValueInfoProto& input) {
  constexpr std::int64_t kLongest = 1 << 14;
  const ::onnx::TypeProto::Tensor& type = input.type().tensor_type();
  Shape shape;
  for (const auto& extent : type.shape().dim())
    shape.push_back(std::max<std::int64_t>(extent.dim_value(), 0));
  const auto has_channels_on = [&](int axis) { return shape[axis] == 1 || shape[axis] == 3; };
  if (shape.size() != 4 || (!has_channels_on(1) && !has_channels_on(3)) ||
      std::ranges::max(shape) > kLongest) {
    reject(
        "its input is {}, but must be [batch, 1 or 3, height, width], or have the channels last, "
        "with at most {} along each; export a classifier of images",
        to_string(shape), kLongest);
  }
  if (number_kind(type.elem_type()) != NumberKind::real)
    reject("its input is not of floats; export the model in fp32");
  if (has_channels_on(1)) return {input.name(), shape};
  return {input.name(), {shape[0], shape[3], shape[1], shape[2]}, true};
}

GraphInput only_input(const ::onnx::GraphProto& graph) {
  std::set<std::string> stored;
  for (const ::onnx::TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
  std::optional<GraphInput> found;
  for (const ::onnx::ValueInfoProto& input : graph.input()) {
    if (stored.contains(input.name())) continue;
    if (found) reject("it has several inputs, but a classifier has one; export only that");
    found = read_input(input);
  }
  if (!found) reject("it has no input; export the model again");
  return *found;
}

// Takes the nodes in order, each by the rule for its op.
class Translator {
 public:
  Translator(const ::onnx::GraphProto& graph, const GraphInput& input,
             const std::filesystem::path& folder)
      : folder_(folder), layers_(input.stored()) {
    for (const ::onnx::TensorProto& tensor : graph.initializer())
      initializers_[tensor.name()] = &tensor;
    const Shape image = input.stored();
    terms_[input.name] = {Image{std::vector<Normalisation>(image.back())},
                          input.channels_last ? View::dense(image) : channels_first(image)};
    for (const ::onnx::NodeProto& node : graph.node()) add(node);
    if (!problems_.empty()) refuse(problems_);
  }

  const LayerList& layers() const { return layers_; }

  // The layer whose list of class scores the graph gives under this name.
  LayerId scores(const std::string& name) {
    try {
      const LayerId layer = logits_of(term(name));
      require(!layers_.has_after_head(layer, "sigmoid") &&
                  !layers_.has_after_head(layer, "hard_sigmoid"),
              "after a Sigmoid over several classes");
      return layer;
    } catch (const Unsupported& problem) {
      reject("its output is not a score for each class (a result {}); export a classifier",
             problem.what());
    }
  }

 private:
  // A softmax at the end changes no answer, as flatout applies its own. Nor does the sigmoid of a
  // lone score; over several classes it would mean several labels.
  LayerId logits_of(const Term& output) {
    if (const auto* probabilities = output.as<Probabilities>()) return probabilities->layer;
    LayerView x = layer_view_of(layers_, output);
    if (layers_[x.layer].type == "sigmoid" && x.view.elements() == x.batch())
      x.layer = layers_[x.layer].inputs[0];
    return as_list(layers_, x).layer;
  }

  void add(const ::onnx::NodeProto& node) {
    // What follows a node that failed cannot be judged.
    const bool follows = std::ranges::any_of(
        node.input(), [&](const std::string& name) { return failed_.contains(name); });
    try {
      if (!follows) return apply_rule(node);
    } catch (const Unsupported& problem) {
      problems_.insert(node.op_type() + ' ' + problem.what());
    }
    failed_.insert(node.output().begin(), node.output().end());
  }

  void apply_rule(const ::onnx::NodeProto& node) {
    require(node.output_size() > 0, "without an output");
    NodeReader reader{node.op_type(), {node, folder_}, layers_, {}, node.output_size()};
    for (const std::string& name : node.input())
      reader.inputs.push_back({name, name.empty() ? std::nullopt : std::optional(term(name))});
    terms_[node.output(0)] = all_rules().at(node.op_type())(reader);
    int position = 0;
    for (const Term& later : reader.later_outputs) terms_[node.output(++position)] = later;
  }

  Term term(const std::string& name) const {
    if (const auto made = terms_.find(name); made != terms_.end()) return made->second;
    const auto stored = initializers_.find(name);
    if (stored == initializers_.end())
      reject("nothing in it makes \"{}\"; export the model again", name);
    OnnxTensor read = read_onnx_tensor(*stored->second, folder_);
    return constant_term(std::move(read.tensor), read.is_integer);
  }

  const std::filesystem::path& folder_;
  LayerList layers_;
  std::map<std::string, const ::onnx::TensorProto*> initializers_;
  std::map<std::string, Term> terms_;
  std::set<std::string> problems_;
  std::set<std::string> failed_;
};

}  // namespace

Translation translate(const ::onnx::GraphProto& graph, const std::filesystem::path& folder) {
  refuse_unknown_ops(graph);
  const GraphInput input = only_input(graph);
  Translator translator(graph, input, folder);
  if (graph.output_size() != 1)
    reject("it has {} outputs, but a classifier has one; export it in eval mode",
           graph.output_size());
  const LayerId scores = translator.scores(graph.output(0).name());
  const LayerList& layers = translator.layers();
  return {layers.written(scores), input.declared, layers[scores].shape.back(),
          layers.normalisation()};
}

}  // namespace flatout::inline onnx

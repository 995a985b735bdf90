#include <algorithm>

#include "base/error.h"
#include "flatout/text.h"
#include "models/metadata.h"
#include "onnx/node_writer.h"
#include "onnx/onnx.h"
#include "onnx/preprocessing.h"

namespace flatout::inline onnx {
namespace {

// The symmetric grid covers the same range, so after a ReLU its steps are twice as large.
std::string rounded(OnnxWriter& out, const std::string& x, const ByteGrid& grid, bool symmetric) {
  const float symmetric_scale = std::max(grid.value(0) / -128, grid.value(255) / 127);
  const auto code = static_cast<std::byte>(symmetric ? 0 : grid.zero);
  const std::string scale = out.floats({{}, {symmetric ? symmetric_scale : grid.scale}});
  const std::string zero = out.constant(
      "", symmetric ? ::onnx::TensorProto::INT8 : ::onnx::TensorProto::UINT8, {}, {&code, 1});
  return out.node("DequantizeLinear", {out.node("QuantizeLinear", {x, scale, zero}), scale, zero});
}

// Returns the opset that it needs.
int write_graph(const Model& model, bool symmetric, bool preprocess, ::onnx::GraphProto& graph) {
  const ForwardGraph forward = model.spec.forward(1, Mode::inference);
  const ValueId image = forward.outputs.at(kInputName);
  const Shape input = forward.graph.type(image).shape;
  Shape given{1, input[3], input[1], input[2]};
  if (model.spec.takes_clips()) given.insert(given.begin() + 1, input[0]);
  if (!preprocess) OnnxWriter::describe(*graph.add_input(), "images", given);
  OnnxWriter::describe(*graph.add_output(), "logits", forward.graph.type(forward.logits).shape);
  OnnxWriter out(graph);
  std::map<ValueId, ByteGrid> grids;
  for (const auto& [layer, grid] : model.spec.quantization.grids)
    grids[forward.outputs.at(layer)] = grid;
  WrittenValues values(out, forward.graph);
  for (const Node& node : forward.graph.nodes) {
    if (is_written_later(forward.graph, node)) continue;
    out.begin(node.name);
    const ValueId output = node.outputs[0];

    WrittenValues::Written written{"images"};
    if (output != image) {
      written = write_node(out, model, forward, node, values);
    } else if (preprocess) {
      written.name = write_preprocessing(out, *graph.add_input(), model.spec.preprocessing);
    } else if (model.spec.takes_clips()) {
      written.name = out.reshaped(written.name, {-1, input[3], input[1], input[2]});
    }
    if (grids.contains(output))
      written.name = rounded(out, written.name, grids.at(output), symmetric);
    values.add(output, written);
  }
  out.node("Identity", {values.name(forward.logits)});
  graph.mutable_node()->rbegin()->set_output(0, "logits");
  return out.opset();
}

}  // namespace

std::string to_onnx(const Model& model, bool symmetric, bool preprocess) {
  ::onnx::ModelProto file;
  file.set_producer_name("flatout");
  file.mutable_graph()->set_name(model.spec.network->name);
  const int opset = write_graph(model, symmetric, preprocess, *file.mutable_graph());
  file.add_opset_import()->set_version(opset);
  file.set_ir_version(opset < 15 ? 7 : 8);  // those that came with these opsets
  Metadata metadata = to_onnx_metadata(model.spec);
  // As JSON, like the others.
  const char* ending =
      metadata.contains("thresholds")
          ? " Take the sigmoid of each logit; an image has the labels that reach their thresholds."
          : " The softmax of the logits gives the probabilities of class_names.";
  metadata["recipe"] = '"' + recipe_in_words(model.spec.preprocessing, preprocess) + ending + '"';
  for (const auto& [key, value] : metadata) {
    ::onnx::StringStringEntryProto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (file.ByteSizeLong() > INT32_MAX) {
    reject("the model takes {}, but an ONNX file holds 2 GB; quantize it first",
           format_bytes(static_cast<std::int64_t>(file.ByteSizeLong())));
  }
  return file.SerializeAsString();
}

}  // namespace flatout::inline onnx

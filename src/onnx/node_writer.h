#pragma once

#include "models/model.h"
#include "onnx/written_values.h"

namespace flatout::inline onnx {

// Writes one node of the model's inference graph, before any pass, and returns its first output.
WrittenValues::Written write_node(OnnxWriter& out, const Model& model, const ForwardGraph& forward,
                                  const Node& node, WrittenValues& values);

// Whether the node only prepares an input for a later one of its layer, whose rule does that too.
bool is_written_later(const Graph& graph, const Node& node);

}  // namespace flatout::inline onnx

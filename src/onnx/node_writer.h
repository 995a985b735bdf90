#pragma once

#include <map>
#include <string>

#include "models/model.h"
#include "onnx/writer.h"

namespace flatout::inline onnx {

// The ONNX name of each value of the graph that has been written so far.
using OnnxNames = std::map<ValueId, std::string>;

// Writes one node of the model's inference graph, before any pass, and returns the name of its
// first output. Feature maps are NCHW there.
std::string write_node(OnnxWriter& out, const Model& model, const ForwardGraph& forward,
                       const Node& node, const OnnxNames& names);

// Whether the node only prepares the input of an LSTM, which ONNX's own op does itself.
bool is_written_with_lstm(const Graph& graph, const Node& node);

}  // namespace flatout::inline onnx

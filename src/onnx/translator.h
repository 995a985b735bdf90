#pragma once

#include "onnx/layer_list.h"
#include "onnx/reader.h"

namespace flatout::inline onnx {

// An ONNX graph in our terms.
struct Translation {
  WrittenNetwork network;
  Shape input;  // as NCHW, with 0 where the graph leaves it free
  std::int64_t classes = 0;
  std::vector<Normalisation> normalisation;  // the graph's own
};

// Throws InputError without naming the file.
Translation translate(const ::onnx::GraphProto& graph, const std::filesystem::path& folder);

}  // namespace flatout::inline onnx

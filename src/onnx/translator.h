#pragma once

#include <map>
#include <set>
#include <string>

#include "models/model.h"
#include "onnx/reader.h"

namespace flatout::inline onnx {

// An ONNX graph in our terms.
struct Translation {
  std::string network_file;
  Weights weights;
  Shape input;  // NCHW, with 0 where the graph leaves it free
  std::int64_t classes = 0;
  // The graph's own normalisation: the first layer gets input * factors + offsets.
  std::vector<float> factors;
  std::vector<float> offsets;
};

// Throws InputError without naming the file.
Translation translate(const ::onnx::GraphProto& graph, const std::filesystem::path& folder);

}  // namespace flatout::inline onnx

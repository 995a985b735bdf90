#pragma once

#include <string>

#include "image/preprocessing.h"
#include "onnx/writer.h"

namespace flatout::inline onnx {

// Declares uint8 "images" of [batch, height, width, channels] in any size, and adds the nodes that
// resize, crop and normalise them. Returns the name of the result, which is NCHW.
std::string write_preprocessing(OnnxWriter& out, ::onnx::ValueInfoProto& images,
                                const Preprocessing& input);

// The steps from a file to the graph's input, for someone who ports the model.
std::string recipe_in_words(const Preprocessing& input, bool is_in_graph);

}  // namespace flatout::inline onnx

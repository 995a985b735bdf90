#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "flatout/data.h"
#include "flatout/observer.h"
#include "models/model.h"

namespace flatout::inline onnx {

// From "images" to "logits", for any batch. They are normalised NCHW floats or, with `preprocess`,
// NHWC bytes of any size. int8 becomes QuantizeLinear and DequantizeLinear pairs, which may be
// `symmetric`: signed, with zero points of 0.
std::string to_onnx(const Model& model, bool symmetric = false, bool preprocess = false);

// As a model with a network file of its own. Throws InputError, with all the ops that it lacks.
// The flags describe the graph's input, before any normalising that the graph does itself.
Model read_onnx(const std::filesystem::path& path, const PreprocessingOptions& flags,
                Observer& observer);

}  // namespace flatout::inline onnx

#pragma once

#include "onnx/node_reader.h"

// A rule says what the output of an ONNX op stands for, or throws Unsupported. Each file of this
// folder has those for one kind of op.
namespace flatout::inline onnx {

using Rules = std::map<std::string, Term (*)(NodeReader&)>;

Rules constant_rules();
Rules movement_rules();
Rules join_rules();
Rules elementwise_rules();
Rules product_rules();
Rules window_rules();
Rules reduction_rules();
Rules norm_rules();

// The parts of rules that other files hand on to.

// attention.cpp: MatMul without a constant, and arithmetic or a softmax on its scores.
Term attention_product(NodeReader& node);
Term scaled_scores(NodeReader& node);
Term softmax_of_scores(NodeReader& node);

// arithmetic.cpp: Add, Sub, Mul or Div on the image with a constant, or as a layer.
Term normalised_image(NodeReader& node);
Term arithmetic_layer(NodeReader& node);

// norms.cpp: ReduceMean over the channels, or any node that reads a NormStep.
Term norm_mean(NodeReader& node, std::int64_t axis);
Term norm_arithmetic(NodeReader& node);

}  // namespace flatout::inline onnx

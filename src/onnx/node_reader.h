#pragma once

#include "onnx/reader.h"
#include "onnx/terms.h"
#include "onnx/unsupported.h"

namespace flatout::inline onnx {

// A node, as the rule for its op sees it. Asking for an input in a form that it does not have
// throws Unsupported.
struct NodeReader {
  struct Input {
    std::string name;
    std::optional<Term> term;  // unset if it is left out
  };

  std::string op;
  OnnxAttributes attributes;
  LayerList& layers;
  std::vector<Input> inputs;
  int output_count = 1;
  std::vector<Term> later_outputs;  // a rule returns the first, and puts any others here

  int input_count() const { return static_cast<int>(inputs.size()); }
  bool has(int position) const { return position < input_count() && inputs[position].term; }
  const Term& input(int position) const;
  template <class Meaning>
  bool reads() const {
    for (const Input& one : inputs) {
      if (one.term && one.term->is<Meaning>()) return true;
    }
    return false;
  }

  const SharedTensor& fixed(int position) const;
  // The input's value, if it is a constant with just one.
  std::optional<float> scalar(int position) const;
  // Newer opsets have turned these from attributes into inputs.
  Shape numbers(const char* attribute, int position) const;
  float number(const char* attribute, int position, float otherwise) const;

  LayerView viewed(int position) { return layer_view_of(layers, input(position)); }
  // One that is NCHW.
  LayerView feature_map(int position);

  // Adds the layer, whose output the graph sees through that view, or else as NCHW or NC.
  Term add(ListedLayer layer, const std::optional<View>& view = std::nullopt);
};

}  // namespace flatout::inline onnx

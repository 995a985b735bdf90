#include "onnx/terms.h"

#include "onnx/unsupported.h"

namespace flatout::inline onnx {

std::map<LayerId, Curve> Features::all_curves() const {
  std::map<LayerId, Curve> all = curves;
  if (layer) all[*layer] = identity_curve();
  return all;
}

Term constant_term(HostTensor tensor, bool is_integer) {
  const View view = View::dense(tensor.shape);
  return {Constant{shared(std::move(tensor)), is_integer}, view};
}

Features features_of(LayerList& layers, const Term& term) {
  if (const auto* image = term.as<Image>()) return {layers.read_image(image->channels)};
  require(!term.is<Constant>(), "on a constant");
  require(!term.is<Probabilities>(), "after a softmax");
  require(!term.is<NormStep>(), "after a mean over the channels that is no layer norm");
  require(term.is<Features>(), "on the scores of attention");
  return *term.as<Features>();
}

LayerView layer_view_of(LayerList& layers, const Term& term) {
  const Features features = features_of(layers, term);
  if (!features.layer)
    throw Unsupported("after an unknown activation that ends in " + features.last_op);
  return {*features.layer, layers[*features.layer].shape, term.view};
}

}  // namespace flatout::inline onnx

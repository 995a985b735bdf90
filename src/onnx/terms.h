#pragma once

#include <variant>

#include "onnx/curve.h"
#include "onnx/layer_view.h"

// What a name in the graph can stand for.
namespace flatout::inline onnx {

// Shapes are constants too: a graph whose batch is free is followed for one image.
struct Constant {
  SharedTensor tensor;
  bool is_integer = false;
};

// Before any layer.
struct Image {
  std::vector<Normalisation> channels;
};

// A layer's output. Elementwise nodes also note it as a function of each earlier layer in their
// chain, and in the middle of an activation that is all there is.
struct Features {
  std::optional<LayerId> layer;
  std::map<LayerId, Curve> curves;
  std::string last_op;  // if it has no layer

  // With that of its own layer.
  std::map<LayerId, Curve> all_curves() const;
};

// Some channels of a layer, times a factor: the queries, keys or values of attention.
struct Projection {
  LayerId layer;
  std::int64_t first_channel;
  double factor;
};

// The products of queries and keys.
struct AttentionScores {
  Projection queries;
  Projection keys;
  Shape shape;  // of the queries: [..., tokens, depth]
  double factor = 1;
  bool after_softmax = false;
};

// IsNaN of attention's weights, which only a mask could make true.
struct NoNans {};

// A step of a layer norm, as opsets before 17 spell it.
struct NormStep {
  enum class Stage { mean, centred, squares, variance, with_epsilon, deviation };
  Stage stage;
  LayerView x;
  std::int64_t axis;
  float epsilon = 0;
};

// The softmax of a layer's list of scores.
struct Probabilities {
  LayerId layer;
};

struct Term {
  std::variant<Constant, Image, Features, AttentionScores, NoNans, NormStep, Probabilities> meaning;
  View view;  // of the image or layer; dense for the others

  // Null if it means something else.
  template <class Meaning>
  const Meaning* as() const {
    return std::get_if<Meaning>(&meaning);
  }
  template <class Meaning>
  bool is() const {
    return as<Meaning>() != nullptr;
  }
};

Term constant_term(HostTensor tensor, bool is_integer = false);
inline Term layer_term(LayerId layer, View view) { return {Features{layer}, std::move(view)}; }

// These throw Unsupported unless it is the image or comes from layers.
Features features_of(LayerList& layers, const Term& term);
LayerView layer_view_of(LayerList& layers, const Term& term);

}  // namespace flatout::inline onnx

#pragma once

#include <memory>
#include <stdexcept>

#include "onnx/formula.h"
#include "onnx/reader.h"
#include "ops/window.h"

namespace flatout::inline onnx {

// One channel of the image, times a factor and plus an offset.
struct Channel {
  std::int64_t source;
  float factor = 1;
  float offset = 0;

  bool operator==(const Channel&) const = default;
};

// What a name in the graph stands for.
struct Term {
  enum class Kind { constant, image, layer, extents };
  Kind kind = Kind::constant;
  std::shared_ptr<const HostTensor> tensor;  // of a constant
  std::vector<Channel> channels;             // of the image, before any layer
  std::string layer;
  Shape shape;  // of an image or a layer: NCHW or NC, with a batch of 1
  bool is_probability = false;
  // What the nodes of an activation have done to that layer's output so far.
  Formula formula;
};

// A node of a known op, in a form that has no layer here.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw Unsupported(otherwise);
}

Shape whole_numbers(const HostTensor& tensor);
// The image after Add, Sub, Mul or Div with a constant.
Term scaled(Term image, const std::string& op, const HostTensor& by);

// These take an NCHW shape.
Window read_window(const OnnxAttributes& given, const Shape& size, const Shape& x, bool pools);
Shape slid(const Window& window, const Shape& x, std::int64_t channels);

}  // namespace flatout::inline onnx

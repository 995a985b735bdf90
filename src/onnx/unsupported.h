#pragma once

#include <stdexcept>

namespace flatout::inline onnx {

// A node of a known op, in a form that has no layer here. The message follows the op's name.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw Unsupported(otherwise);
}

}  // namespace flatout::inline onnx

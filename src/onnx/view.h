#pragma once

#include "graph/tensor_type.h"

namespace flatout::inline onnx {

// A loop over stored elements: so many steps of this length.
struct Run {
  std::int64_t extent;
  std::int64_t stride;

  bool operator==(const Run&) const = default;
};
using Runs = std::vector<Run>;  // nested, the outermost first

// Without loops of one step, and with neighbours joined where one loop does the same.
Runs merged(const Runs& runs);

// Throws Unsupported if an extent is negative or the count is absurd.
std::int64_t count_of(const Shape& shape);

// Where the elements of a graph's tensor lie in a stored one. Reshapes, transposes and slices
// change only this, so any spelling of a rearrangement ends in the same view, and layers judge only
// that. What a view cannot describe throws Unsupported.
class View {
 public:
  View() = default;
  View(Shape shape, const Runs& runs, std::int64_t offset = 0);
  static View dense(const Shape& shape) { return {shape, {{count_of(shape), 1}}}; }
  static View of_axes(const std::vector<Runs>& axes, std::int64_t offset = 0);

  const Shape& shape() const { return shape_; }
  std::int64_t rank() const { return std::ssize(shape_); }
  std::int64_t elements() const { return count_of(shape_); }
  // These visit the elements in the tensor's own order.
  const Runs& runs() const { return runs_; }
  std::int64_t offset() const { return offset_; }
  bool has_order_of(const View& other) const {
    return runs_ == other.runs_ && offset_ == other.offset_;
  }

  // The runs of each axis.
  std::vector<Runs> axes() const;
  // ONNX counts negative axes from the end.
  std::int64_t axis(std::int64_t given) const;

  View reshaped(const Shape& shape) const;
  View transposed(const Shape& order) const;
  View sliced(std::int64_t axis, std::int64_t first, std::int64_t count,
              std::int64_t step = 1) const;
  View expanded(const Shape& shape) const;

  bool operator==(const View&) const = default;

 private:
  Shape shape_;
  Runs runs_;
  std::int64_t offset_ = 0;
};

// Whether broadcasting `part` against `whole` gives `whole`.
bool broadcasts_to(const Shape& part, const Shape& whole);

}  // namespace flatout::inline onnx

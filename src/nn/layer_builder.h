#pragma once

#include <numbers>

#include "nn/forward_graph.h"

namespace flatout::inline nn {

// How a parameter starts: uniform within `spread` of `centre`.
struct InitialValues {
  float centre = 0;
  double spread = 0;
};

// The spread that has this standard deviation.
inline double spread_for(double deviation) { return deviation * std::numbers::sqrt3; }

// What a LayerType uses to add one layer to a forward graph. Its checks throw InputError, naming
// the layer.
class LayerBuilder {
 public:
  LayerBuilder(ForwardGraph& forward, const ForwardOptions& options, const Layer& layer);

  const Layer& layer() const { return layer_; }
  ForwardGraph& forward() { return forward_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  // The first input, and its type.
  ValueId input() const { return inputs_[0]; }
  const TensorType& input_type() const { return input_type_; }
  bool is_training() const { return options_.mode == Mode::training; }
  bool is_frozen() const { return options_.frozen.contains(layer_.name); }
  float drop_path() const { return options_.drop_path; }

  // Adds a node, and returns its first output.
  template <class OpType>
  ValueId add(OpType op, std::vector<ValueId> inputs, Phase phase = Phase::compute) {
    return forward_.graph.add(std::move(op), layer_.name, std::move(inputs), phase)[0];
  }

  // These declare the tensor LAYER.SUFFIX. The first is stored as it lies on the device.
  ValueId parameter(const char* suffix, Parameter::Role role, const Shape& shape,
                    InitialValues initial);
  // A weight that has its input channels last on the device, and before the pixels in a file.
  ValueId filters(const char* suffix, const Shape& shape, const Shape& file_shape, double spread);
  // A tensor that has this very name, and the shape [1, rows, channels] in a file. It does not
  // decay.
  ValueId table(const char* name, std::int64_t rows, double spread);
  // Zeros, or kNoValue unless it is `present`.
  ValueId bias(bool present, std::int64_t length);

  void require_feature_map() const;
  // The inputs may differ only in their last `free_dimensions`.
  void require_alike(int free_dimensions, const char* wanted) const;
  void require_scores(ValueId value) const;
  void require_moderate(const TensorType& type, std::int64_t elements) const;
  [[noreturn]] void refuse(const std::string& problem) const;
  // For a layer that works, but hardly as it was meant to.
  void warn(const std::string& problem);

 private:
  ValueId declare(const std::string& name, Parameter::Role role, const Shape& shape,
                  InitialValues initial);
  std::string described(const std::string& problem) const;

  ForwardGraph& forward_;
  const ForwardOptions& options_;
  const Layer& layer_;
  std::vector<ValueId> inputs_;
  TensorType input_type_;
};

}  // namespace flatout::inline nn

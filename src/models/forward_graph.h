#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "image/preprocessing.h"
#include "models/network.h"

namespace flatout {

// A tensor of the model file.
struct Parameter {
  enum class Role { weight, offset, statistic };  // only weights decay; statistics are not trained

  std::string name;
  std::string layer;
  Role role = Role::weight;
  ValueId value = kNoValue;
  TensorType type;
  Shape file_shape;  // PyTorch's, with input channels before rows and columns
  // It starts uniform within `initial_spread` of `initial_centre`.
  float initial_centre = 0;
  float initial_spread = 0;
};

// Where one batch norm's moments are, in training.
struct TrackedMoments {
  ValueId running_mean;
  ValueId running_variance;
  ValueId mean;
  ValueId variance;
  std::int64_t sample_pixels;
};

struct ForwardGraph {
  Graph graph;
  ValueId pixels = kNoValue;
  ValueId logits = kNoValue;
  std::vector<Parameter> parameters;
  std::vector<TrackedMoments> moments;
};

enum class Mode { training, inference };

// From uint8 pixels to logits, before any pass.
ForwardGraph build_forward_graph(const Network& network, const Preprocessing& input, int batch_size,
                                 Mode mode);

}  // namespace flatout

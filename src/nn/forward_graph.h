#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "image/preprocessing.h"
#include "nn/network.h"

namespace flatout::inline nn {

// A tensor of the model file.
struct Parameter {
  enum class Role { weight, offset, statistic };  // only weights decay; statistics are not trained
  // The order of its values in a file. On the device, channels come last.
  enum class Layout { as_on_device, channels_first };

  std::string name;
  std::string layer;
  Role role = Role::weight;
  ValueId value = kNoValue;
  TensorType type;
  Shape file_shape;  // PyTorch's
  Layout file_layout = Layout::as_on_device;
  // It starts uniform within `initial_spread` of `initial_centre`.
  float initial_centre = 0;
  float initial_spread = 0;
  bool frozen = false;

  // How many pixels change places with the channels between the file and the device.
  std::int64_t transposed_pixels() const {
    return file_layout == Layout::channels_first && type.has_positions() ? type.sample_pixels() : 1;
  }
};

// Where one batch norm's moments are, in training.
struct TrackedMoments {
  ValueId running_mean;
  ValueId running_variance;
  ValueId mean;
  ValueId variance;
  std::int64_t sample_pixels;
};

struct AuxiliaryLogits {
  std::string layer;
  ValueId logits;
  float weight;
};

struct ForwardGraph {
  Graph graph;
  ValueId pixels = kNoValue;
  ValueId logits = kNoValue;
  std::vector<Parameter> parameters;
  std::vector<TrackedMoments> moments;
  std::vector<AuxiliaryLogits> auxiliary;
  std::map<std::string, ValueId> outputs;  // of each layer; fusion may do away with them
  std::vector<std::string> warnings;       // about layers that work, but hardly as meant
};

enum class Mode { training, inference };

struct ForwardOptions {
  int batch_size = 1;
  int classes = 1;
  Mode mode = Mode::inference;
  std::set<std::string> frozen;  // layers; a frozen batch norm keeps to its running statistics
  float drop_path = 0;
};

// From uint8 pixels to logits, before any pass. The network is connected. Throws InputError,
// naming the layer, if shapes do not fit.
ForwardGraph build_forward_graph(const Network& network, const Preprocessing& input,
                                 const ForwardOptions& options);

// What the last layer reads, if it is linear, and otherwise kNoValue.
ValueId features_of(const ForwardGraph& forward);

// "56x56x64" or "128": a shape without its batch.
std::string shape_in_words(const TensorType& type);

}  // namespace flatout::inline nn

#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace flatout::inline nn {

class Fields;
class LayerBuilder;
struct Layer;

// What other code may need to know of a type of layer.
struct LayerFacts {
  bool can_be_head = false;        // it has a row of weights for each output
  bool joins = false;              // it takes two inputs or more, and not one
  bool keeps_sign = false;         // negating its input negates its output
  bool ends_branch = false;        // it is a side branch's loss, and nothing reads it
  bool is_for_time_heads = false;  // so network files cannot have it
};

// One row of the table of layers.
struct LayerType {
  std::string_view name;  // as network files spell it
  // Reads its keys from a network file. A layer that is sized by the classes is marked per_class,
  // and gets its size later.
  std::function<Layer(Fields&)> read;
  // Declares its parameters, adds its nodes to the forward graph, and returns its output.
  std::function<ValueId(LayerBuilder&)> build;
  LayerFacts facts;
};

const std::vector<LayerType>& layer_types();
// Throws if the table has no such row.
const LayerType& layer_type(std::string_view name);

}  // namespace flatout::inline nn

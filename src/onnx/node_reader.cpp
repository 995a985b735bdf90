#include "onnx/node_reader.h"

#include "onnx/constants.h"

namespace flatout::inline onnx {

const Term& NodeReader::input(int position) const {
  require(has(position), "with too few inputs");
  return *inputs[position].term;
}

const SharedTensor& NodeReader::fixed(int position) const {
  const auto* constant = input(position).as<Constant>();
  require(constant != nullptr, "with computed parameters");
  return constant->tensor;
}

std::optional<float> NodeReader::scalar(int position) const {
  const auto* constant = input(position).as<Constant>();
  if (constant == nullptr || constant->tensor->values.size() != 1) return std::nullopt;
  return constant->tensor->values[0];
}

Shape NodeReader::numbers(const char* attribute, int position) const {
  return has(position) ? whole_numbers(*fixed(position)) : attributes.list(attribute);
}

float NodeReader::number(const char* attribute, int position, float otherwise) const {
  if (!has(position)) return attributes.number(attribute, otherwise);
  require(fixed(position)->values.size() == 1, "with several numbers in place of one");
  return fixed(position)->values[0];
}

LayerView NodeReader::feature_map(int position) {
  LayerView x = viewed(position);
  require(x.view.rank() == 4, "on a tensor of this rank");
  require(x.is_map() && x.view == channels_first(x.stored), "on a rearranged tensor");
  return x;
}

Term NodeReader::add(ListedLayer layer, const std::optional<View>& view) {
  const LayerId id = layers.add(std::move(layer));
  return layer_term(id, view ? *view : channels_first(layers[id].shape));
}

}  // namespace flatout::inline onnx

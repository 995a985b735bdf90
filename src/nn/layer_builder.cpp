#include "nn/layer_builder.h"

#include <algorithm>

#include "base/error.h"

namespace flatout::inline nn {

LayerBuilder::LayerBuilder(ForwardGraph& forward, const ForwardOptions& options, const Layer& layer)
    : forward_(forward), options_(options), layer_(layer) {
  for (const std::string& name : layer.inputs) inputs_.push_back(forward.outputs.at(name));
  input_type_ = forward.graph.type(input());
}

ValueId LayerBuilder::parameter(const char* suffix, Parameter::Role role, const Shape& shape,
                                InitialValues initial) {
  return declare(layer_.name + '.' + suffix, role, shape, initial);
}

ValueId LayerBuilder::table(const char* name, std::int64_t rows, double spread) {
  if (std::ranges::count(forward_.parameters, name, &Parameter::name) > 0)
    refuse("a network can have only one layer of this type");
  const ValueId value =
      declare(name, Parameter::Role::offset, {rows, input_type_.channels()}, {0, spread});
  forward_.parameters.back().file_shape = {1, rows, input_type_.channels()};
  return value;
}

ValueId LayerBuilder::declare(const std::string& name, Parameter::Role role, const Shape& shape,
                              InitialValues initial) {
  const TensorType type{DType::f32, shape};
  require_moderate(type, type.elements());
  const ValueId value = forward_.graph.declare(name, type, Storage::state);
  forward_.parameters.push_back({name, layer_.name, role, value, type, shape,
                                 Parameter::Layout::as_on_device, initial.centre,
                                 static_cast<float>(initial.spread), is_frozen()});
  return value;
}

ValueId LayerBuilder::filters(const char* suffix, const Shape& shape, const Shape& file_shape,
                              double spread) {
  const ValueId value = parameter(suffix, Parameter::Role::weight, shape, {0, spread});
  forward_.parameters.back().file_shape = file_shape;
  forward_.parameters.back().file_layout = Parameter::Layout::channels_first;
  return value;
}

ValueId LayerBuilder::bias(bool present, std::int64_t length) {
  return present ? parameter("bias", Parameter::Role::offset, {length}, {}) : kNoValue;
}

void LayerBuilder::require_feature_map() const {
  if (input_type_.has_positions()) return;
  refuse(fmt::format("its input \"{}\" is a list of {} values, but must be a feature map",
                     layer_.inputs[0], input_type_.channels()));
}

void LayerBuilder::require_alike(int free_dimensions, const char* wanted) const {
  const Shape& first = input_type_.shape;
  for (std::size_t index = 1; index < inputs_.size(); ++index) {
    const TensorType& other = forward_.graph.type(inputs_[index]);
    if (std::equal(first.begin(), first.end() - free_dimensions, other.shape.begin(),
                   other.shape.end() - free_dimensions)) {
      continue;
    }
    refuse(fmt::format(R"("{}" is {} and "{}" is {}, but they must have {})", layer_.inputs[0],
                       shape_in_words(input_type_), layer_.inputs[index], shape_in_words(other),
                       wanted));
  }
}

void LayerBuilder::require_scores(ValueId value) const {
  const TensorType& type = forward_.graph.type(value);
  if (!type.has_positions() && type.channels() == options_.classes) return;
  refuse(fmt::format(
      "it ends with {} values, but must end with one for each of the {} classes; finish with a "
      "linear layer that has outputs = \"classes\"",
      shape_in_words(type), options_.classes));
}

void LayerBuilder::require_moderate(const TensorType& type, std::int64_t elements) const {
  constexpr std::int64_t kMostElements = (std::int64_t{1} << 31) - 1;
  if (elements <= kMostElements) return;
  refuse(fmt::format("a tensor of {} is too large: the limit is {} values", to_string(type.shape),
                     kMostElements));
}

void LayerBuilder::refuse(const std::string& problem) const { reject("{}", described(problem)); }

void LayerBuilder::warn(const std::string& problem) {
  forward_.warnings.push_back(layer_.place_prefix() + described(problem));
}

std::string LayerBuilder::described(const std::string& problem) const {
  return fmt::format("{} \"{}\": {}", layer_.kind.type().name, layer_.name, problem);
}

}  // namespace flatout::inline nn

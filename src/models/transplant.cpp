#include "models/transplant.h"

#include <algorithm>

#include "base/error.h"
#include "models/renaming.h"

namespace flatout::inline models {
namespace {

// timm's and torchvision's MobileNetV2 list the same parameters in the same order.
bool are_twins(const std::string& one, const std::string& other) {
  return std::set{one, other} == std::set<std::string>{"mobilenet_v2", "mobilenetv2_100"};
}

void turn_into_twin(Model& model, const ArchitecturePtr& twin) {
  const std::vector<Parameter> before = model.spec.parameters();
  model.spec.network = twin;
  const std::vector<Parameter> after = model.spec.parameters();
  std::map<std::string, std::string> names;
  for (std::size_t index = 0; index < before.size(); ++index)
    names[before[index].name] = after.at(index).name;
  rename_tensors(model.weights, [&](const std::string& name) { return names.at(name); });
}

}  // namespace

std::vector<std::string> transplant(Model& model, const ModelSpec& spec,
                                    const std::string& source) {
  const Architecture& to = *spec.network;
  if (model.spec.network->text.empty() && are_twins(model.spec.network->backbone, to.backbone))
    turn_into_twin(model, find_built_in(to.backbone));
  const Architecture& from = *model.spec.network;
  const bool related = !from.backbone.empty() && !to.backbone.empty();
  if (related && from.backbone != to.backbone) {
    reject("--pretrained {} is a {}, but --model is {}; leave out --model", source, from.name,
           to.name);
  }
  const Network old_layers = model.spec.layers();
  const std::vector<Parameter> parameters = spec.parameters();
  const auto fits = [&](const Parameter& parameter) {
    const auto tensor = model.weights.find(parameter.name);
    return tensor != model.weights.end() && tensor->second.shape == parameter.file_shape;
  };
  const auto starts_anew = [&](const Layer& layer) {
    if (layer.per_class && model.spec.classes != spec.classes) return true;
    if (layer.in_head() && spec.takes_clips() && is_recurrent(spec.time_head) &&
        (!model.spec.takes_clips() || model.spec.time_head != spec.time_head) &&
        (layer.per_class || layer.name.starts_with(kTimeHeadPrefix)))
      return true;
    // A layer that was put in another's place does not inherit from it, even if they look alike.
    const auto old = std::ranges::find(old_layers, layer.name, &Layer::name);
    if (layer.added && (old == old_layers.end() || !old->added)) return true;
    return layer.in_head() && std::ranges::any_of(parameters, [&](const Parameter& parameter) {
             return parameter.layer == layer.name && !fits(parameter);
           });
  };

  std::vector<std::string> fresh;
  for (const Layer& layer : spec.layers()) {
    const bool has_tensors =
        std::ranges::find(parameters, layer.name, &Parameter::layer) != parameters.end();
    if (has_tensors && starts_anew(layer)) fresh.push_back(layer.name);
  }
  Weights kept;
  for (const Parameter& parameter : parameters) {
    auto tensor = model.weights.extract(parameter.name);
    if (std::ranges::find(fresh, parameter.layer) == fresh.end()) kept.insert(std::move(tensor));
  }
  // With the same backbone, what is left over belongs to layers that were removed on purpose.
  std::erase_if(model.weights,
                [](const auto& tensor) { return tensor.first.starts_with(kTimeHeadPrefix); });
  if (!related) kept.merge(model.weights);
  model.weights = std::move(kept);
  model.spec = spec;
  check_weights(model, source, fresh);
  return fresh;
}

}  // namespace flatout::inline models

#include "models/known_classes.h"

#include <algorithm>

namespace flatout::inline models {
namespace {

std::vector<Parameter> last_parameters(const ModelSpec& spec) {
  const Layer last = spec.layers().back();
  std::vector<Parameter> parameters = spec.parameters();
  std::erase_if(parameters, [&](const Parameter& parameter) {
    return !last.per_class || parameter.layer != last.name;
  });
  return parameters;
}

}  // namespace

KnownClasses known_classes(const Model& model) {
  KnownClasses known{model.spec.classes};
  for (const Parameter& parameter : last_parameters(model.spec)) {
    if (const auto tensor = model.weights.find(parameter.name); tensor != model.weights.end())
      known.tensors.insert(*tensor);
  }
  return known;
}

int restore_known_classes(const KnownClasses& known, Model& model) {
  std::map<std::string, std::int64_t> old_rows;
  for (const ClassLabel& label : known.classes) old_rows.emplace(label.id, std::ssize(old_rows));
  const std::vector<ClassLabel>& classes = model.spec.classes;
  const auto count = std::ranges::count_if(
      classes, [&](const ClassLabel& label) { return old_rows.contains(label.id); });
  Weights restored;
  for (const Parameter& parameter : last_parameters(model.spec)) {
    const auto old = known.tensors.find(parameter.name);
    const std::int64_t width = parameter.type.elements() / std::ssize(classes);
    if (old == known.tensors.end() ||
        std::ssize(old->second.values) != width * std::ssize(known.classes))
      return 0;
    HostTensor& tensor = restored[parameter.name] = {parameter.file_shape,
                                                     std::vector<float>(parameter.type.elements())};
    for (std::int64_t row = 0; row < std::ssize(classes); ++row) {
      const auto from = old_rows.find(classes[row].id);
      if (from != old_rows.end())
        std::copy_n(&old->second.values[from->second * width], width, &tensor.values[row * width]);
    }
  }
  if (count == 0 || restored.empty()) return 0;
  model.weights.merge(restored);
  return static_cast<int>(count);
}

}  // namespace flatout::inline models

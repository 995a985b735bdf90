#include "features/head.h"

#include <algorithm>
#include <numeric>

namespace flatout::inline features {

std::vector<float> Head::scores(const FeatureTable& table, const Rows& rows) const {
  std::vector<float> all;
  all.reserve(rows.size() * biases.size());
  std::vector<float> features(table.width());
  for (const std::uint32_t row : rows) {
    table.read(row, features.data());
    for (std::size_t label = 0; label < biases.size(); ++label) {
      all.push_back(std::transform_reduce(features.begin(), features.end(),
                                          &weights[label * features.size()], biases[label]));
    }
  }
  return all;
}

std::optional<std::string> feature_layer(const ModelSpec& spec) {
  const Network layers = spec.layers();
  const Layer& last = layers.back();
  const auto* linear = last.kind.as<LinearLayer>();
  if (linear == nullptr || !linear->bias || layers.size() < 2 ||
      std::ranges::count_if(layers, &Layer::in_head) > 1)
    return std::nullopt;
  const ForwardGraph forward = spec.forward(1, Mode::inference);
  const TensorType& features = forward.graph.type(forward.outputs.at(last.inputs[0]));
  if (features.sample_elements() != features.channels()) return std::nullopt;
  return last.inputs[0];
}

std::optional<std::string> stored_layer(const ModelSpec& spec) {
  if (!spec.takes_clips()) return feature_layer(spec);
  ModelSpec pooled = spec;
  pooled.time_head = TimeHead::pool;
  return feature_layer(pooled) ? std::optional(kFramesLayer) : std::nullopt;
}

Head head_of(const Model& model) {
  const std::string layer = model.spec.layers().back().name;
  return {model.weights.at(layer + ".weight").values, model.weights.at(layer + ".bias").values};
}

void sharpen(Model& model, double sharpness) {
  for (const char* part : {".weight", ".bias"}) {
    const auto tensor = model.weights.find(model.spec.layers().back().name + part);
    if (tensor == model.weights.end()) continue;
    for (float& value : tensor->second.values) value *= static_cast<float>(sharpness);
  }
}

void put_head(const Head& head, Model& model) {
  const std::string layer = model.spec.layers().back().name;
  model.weights.at(layer + ".weight").values = head.weights;
  model.weights.at(layer + ".bias").values = head.biases;
}

}  // namespace flatout::inline features

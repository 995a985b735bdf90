#include "models/model.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/random.h"

namespace flatout::inline models {

ModelSpec ModelSpec::with_input_size(ImageSize size) const {
  ModelSpec resized = *this;
  resized.preprocessing.height = size.height;
  resized.preprocessing.width = size.width;
  return resized;
}

Network ModelSpec::layers() const {
  const Variant& variant = network->variant;
  Network all = connected(network->make(preprocessing, static_cast<int>(classes.size()), variant));
  for (Layer& layer : all) {
    if (auto* tokens = layer.kind.as<TokensLayer>()) *tokens = {variant.grid, variant.antialias};
  }
  return takes_clips() ? with_time_head(all, time_head, static_cast<int>(classes.size())) : all;
}

ForwardGraph ModelSpec::forward(int batch_size, Mode mode, std::set<std::string> frozen,
                                float drop_path) const {
  const int step = network->size_step;
  if (preprocessing.height % step != 0 || preprocessing.width % step != 0) {
    reject(
        "{} cuts its input into patches of {} pixels, which do not fill {}x{}; give --img-size "
        "{}x{}",
        network->name, step, preprocessing.height, preprocessing.width,
        round_up(preprocessing.height, step), round_up(preprocessing.width, step));
  }
  return build_forward_graph(
      layers(), preprocessing,
      {batch_size, static_cast<int>(classes.size()), mode, std::move(frozen), drop_path});
}

std::int64_t ModelSpec::feature_count() const {
  const ForwardGraph graph = forward(1, Mode::inference);
  const ValueId features = features_of(graph);
  return features == kNoValue ? 0 : graph.graph.type(features).elements();
}

std::vector<ClassLabel> numbered_classes(std::int64_t count) {
  std::vector<ClassLabel> classes;
  for (std::int64_t index = 0; index < count; ++index) {
    classes.push_back({std::to_string(index), std::to_string(index)});
  }
  return classes;
}

void initialize_missing(Model& model, std::uint64_t seed) {
  for (const Parameter& parameter : model.spec.parameters()) {
    if (model.weights.contains(parameter.name)) continue;
    HostTensor tensor{parameter.file_shape, std::vector<float>(parameter.type.elements())};
    Random random(parameter.name, {seed});
    for (float& value : tensor.values) {
      value = parameter.initial_centre +
              parameter.initial_spread * static_cast<float>(random.uniform(-1, 1));
    }
    model.weights.emplace(parameter.name, std::move(tensor));
  }
}

std::vector<std::string> mismatches(const ModelSpec& spec, const Weights& weights,
                                    const std::vector<std::string>& fresh) {
  std::vector<std::string> found;
  std::set<std::string> expected;
  for (const Parameter& parameter : spec.parameters()) {
    if (std::ranges::find(fresh, parameter.layer) != fresh.end()) continue;
    expected.insert(parameter.name);
    const auto tensor = weights.find(parameter.name);
    if (tensor == weights.end()) {
      found.push_back(parameter.name + " is missing");
    } else if (tensor->second.shape != parameter.file_shape) {
      found.push_back(fmt::format("{} is {}, not {}", parameter.name,
                                  to_string(tensor->second.shape),
                                  to_string(parameter.file_shape)));
    }
  }
  for (const auto& [name, tensor] : weights) {
    if (!expected.contains(name)) found.push_back(name + " is unexpected");
  }
  return found;
}

void check_weights(const Model& model, const std::string& source,
                   const std::vector<std::string>& fresh) {
  constexpr std::size_t kMostListed = 8;
  if (const auto found = mismatches(model.spec, model.weights, fresh); !found.empty()) {
    const auto listed = std::span(found).first(std::min(found.size(), kMostListed));
    reject(
        "{} does not fit {}: {}{}; use weights saved from that network", source,
        model.spec.network->name, fmt::join(listed, "; "),
        found.size() > kMostListed ? fmt::format("; and {} more", found.size() - kMostListed) : "");
  }
  for (const auto& [name, tensor] : model.weights) {
    if (!std::all_of(tensor.values.begin(), tensor.values.end(),
                     [](float value) { return std::isfinite(value); })) {
      reject("{}: {} holds NaN or infinity; use weights from before training diverged", source,
             name);
    }
  }
}

}  // namespace flatout::inline models

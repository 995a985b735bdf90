#include "train/frozen_start.h"

#include <algorithm>
#include <set>

namespace flatout::inline training {
namespace {

bool is_random(const Layer& layer, const StepSettings& settings) {
  const auto* drop_path = layer.kind.as<DropPathLayer>();
  return layer.kind.as<DropoutLayer>() != nullptr ||
         (drop_path != nullptr && (settings.drop_path > 0 || drop_path->rate > 0));
}

bool is_only_link(const Network& layers, std::size_t last) {
  std::set<std::string> earlier{kInputName};
  for (std::size_t index = 0; index < last; ++index) earlier.insert(layers[index].name);
  return std::all_of(layers.begin() + static_cast<std::ptrdiff_t>(last) + 1, layers.end(),
                     [&](const Layer& layer) {
                       return std::ranges::none_of(layer.inputs, [&](const std::string& input) {
                         return earlier.contains(input);
                       });
                     });
}

// On a CPU an image goes through alone. Its neighbours in a batch would change the rounding, and a
// resumed run, which computes the features again, has others.
int rows_at_once(int batch_size, int frames, Device& device) {
  constexpr int kMostOnGpu = 64;
  return device.backend().is_host() ? 1 : std::clamp(kMostOnGpu / frames, 1, batch_size);
}

}  // namespace

std::string FrozenStart::last_layer(const ModelSpec& spec, const StepSettings& settings,
                                    Device& device) {
  constexpr double kSlowDiskBytesPerSecond = 2e8;
  std::set<std::string> trained;
  for (const Parameter& parameter : spec.parameters()) {
    if (!settings.frozen.contains(parameter.layer)) trained.insert(parameter.layer);
  }
  const Network layers = spec.layers();
  std::string last;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    const Layer& layer = layers[index];
    if (trained.contains(layer.name) || is_random(layer, settings) ||
        layer.kind.facts().ends_branch)
      break;
    if (is_only_link(layers, index)) last = layer.name;
  }
  if (settings.frozen.empty() || last.empty()) return "";
  const Classifier start(build_inference_graph(spec, 1, device.target(), {.end_after = last}),
                         device);
  const double reading =
      static_cast<double>(start.classes()) * sizeof(float) / kSlowDiskBytesPerSecond;
  return start.flops() / device.backend().nominal_rates().flops > reading ? last : "";
}

FrozenStart::FrozenStart(const ModelSpec& spec, const std::string& last_layer, int batch_size,
                         Device& device)
    : batch_size_(batch_size),
      layers_(
          build_inference_graph(spec, rows_at_once(batch_size, spec.preprocessing.frames, device),
                                device.target(), {.end_after = last_layer}),
          device) {}

std::int64_t FrozenStart::planned_bytes() const {
  return layers_.own_bytes() + std::int64_t{batch_size_} * layers_.classes() * sizeof(float);
}

void FrozenStart::start(const Weights& weights, const std::filesystem::path& folder) {
  layers_.start(weights);
  store_.emplace(FeatureStore::scratch(folder, layers_.classes()));
  most_rows_ = static_cast<std::int64_t>(std::filesystem::space(folder).available / 2 /
                                         (store_->width() * sizeof(float)));
}

const Batch& FrozenStart::features_of(const Batch& batch, Part part) {
  const std::int64_t width = store_->width();
  features_.resize(batch.size * width);
  std::vector<std::uint64_t> keys;
  for (int first = 0; first < batch.size; first += layers_.batch_size()) {
    const Range rows{first, std::min(first + layers_.batch_size(), batch.size)};
    keys.clear();
    for (std::int64_t row = rows.begin; row < rows.end; ++row)
      keys.push_back(3 * batch.samples[row] + static_cast<int>(part));
    if (std::ranges::all_of(keys, [&](std::uint64_t key) { return store_->has(key); })) {
      for (std::size_t row = 0; row < keys.size(); ++row)
        store_->read(keys[row], &features_[(first + row) * width]);
      continue;
    }
    layers_.write(batch, rows);
    layers_.run();
    const std::span<const float> computed = layers_.read(static_cast<int>(rows.size()));
    std::ranges::copy(computed, &features_[first * width]);
    if (store_->size() < most_rows_) store_->add(keys, computed);
  }
  batch_ = batch;
  batch_.pixels = reinterpret_cast<const std::uint8_t*>(features_.data());
  batch_.deferred = {};
  return batch_;
}

}  // namespace flatout::inline training

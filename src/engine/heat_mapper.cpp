#include "engine/heat_mapper.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/weights.h"
#include "passes/autodiff.h"

namespace flatout::inline engine {
namespace {

// A class token learns of the patches only through attention. So a transformer's maps are the
// values of its last blocks, whose product with their gradient is the attention times its own
// gradient.
constexpr std::size_t kAttentionBlocks = 3;

std::vector<HeatSource> sources_of(const Network& layers, const ForwardGraph& forward, Grid& grid) {
  std::vector<HeatSource> sources{{forward.outputs.at(kInputName)}};
  const Shape& image = forward.graph.type(sources[0].map).shape;
  grid = {image[1], image[2]};
  for (const Layer& layer : layers) {
    const auto output = forward.outputs.find(layer.name);
    if (output == forward.outputs.end()) continue;
    const TensorType& type = forward.graph.type(output->second);
    if (!type.has_positions()) continue;
    const auto* attention = layer.kind.as<AttentionLayer>();
    if (attention != nullptr && type.shape[1] * type.shape[2] >= grid.height * grid.width) {
      if (sources[0].heads == 0 || sources.size() == kAttentionBlocks)
        sources.erase(sources.begin());
      sources.push_back({forward.outputs.at(layer.inputs[0]), attention->heads});
    } else if (type.shape[1] > 1 && type.shape[2] > 1) {
      grid = {type.shape[1], type.shape[2]};
      sources = {{output->second}};
    }
  }
  return sources;
}

// What one position adds to the class's score. Attention heads that speak against it are left out.
float heat_of(const float* map, const float* gradient, std::int64_t channels, std::int64_t heads) {
  if (heads == 0) return std::transform_reduce(map, map + channels, gradient, 0.0F);
  const std::int64_t width = channels / 3 / heads;
  float sum = 0;
  for (std::int64_t first = channels / 3 * 2; first < channels; first += width)
    sum += std::max(0.0F, heat_of(map + first, gradient + first, width, 0));
  return sum;
}

// Attention rests on single patches, which alone look like noise.
void smooth(HeatMap& heat) {
  const std::vector<float> cells = heat.values;
  for (int y = 0; y < heat.height; ++y) {
    for (int x = 0; x < heat.width; ++x) {
      float sum = 0;
      for (int row = std::max(y - 1, 0); row <= std::min(y + 1, heat.height - 1); ++row) {
        for (int column = std::max(x - 1, 0); column <= std::min(x + 1, heat.width - 1); ++column)
          sum += (row == y ? 2.0F : 1.0F) * (column == x ? 2.0F : 1.0F) *
                 cells[row * heat.width + column];
      }
      heat.values[y * heat.width + x] = sum;
    }
  }
}

}  // namespace

HeatMapper::HeatMapper(const Model& model, Device& device)
    : forward_(model.spec.forward(1, Mode::inference)) {
  sources_ = sources_of(model.spec.layers(), forward_, grid_);
  std::vector<ValueId> kept;
  std::ranges::transform(sources_, std::back_inserter(kept), &HeatSource::map);
  Graph& graph = forward_.graph;
  seed_ = graph.declare("class", graph.type(forward_.logits), Storage::input);
  gradients_ = differentiate(graph, forward_.logits, kept, seed_);
  kept.insert(kept.end(), gradients_.begin(), gradients_.end());
  for (const ValueId value : kept) graph.values[value].storage = Storage::output;
  program_.emplace(graph, device.backend());
  state_.emplace(device.backend(), graph);
  upload_weights(model.weights, forward_.parameters, *state_);
  program_->bind(*state_, device.backend().allocate(program_->arena_bytes()));
  program_->run(Phase::prepare);
}

std::vector<float> HeatMapper::read(ValueId value) {
  std::vector<float> values(forward_.graph.type(value).elements());
  program_->read(value, values.data(), 1);
  return values;
}

HeatMapper::Result HeatMapper::map(const std::uint8_t* pixels, int label) {
  std::vector<float> seed(forward_.graph.type(seed_).elements());
  seed[label] = 1;
  program_->set_step({1});
  program_->write(forward_.pixels, pixels, 1);
  program_->write(seed_, seed.data(), 1);
  program_->run(Phase::compute);

  HeatMap heat{static_cast<int>(grid_.height), static_cast<int>(grid_.width),
               std::vector<float>(grid_.height * grid_.width)};
  for (std::size_t index = 0; index < sources_.size(); ++index) {
    const HeatSource& source = sources_[index];
    const std::vector<float> values = read(source.map);
    const std::vector<float> gradient = read(gradients_[index]);
    const std::int64_t channels = forward_.graph.type(source.map).channels();
    // A class token comes before the patches.
    std::size_t first = values.size() - heat.values.size() * channels;
    for (float& cell : heat.values) {
      cell += heat_of(&values[first], &gradient[first], channels, source.heads);
      first += channels;
    }
  }
  if (sources_[0].heads > 0) smooth(heat);
  const float most = std::ranges::max(heat.values);
  for (float& cell : heat.values) cell = cell > 0 && std::isfinite(most) ? cell / most : 0;
  return {read(forward_.logits), std::move(heat)};
}

}  // namespace flatout::inline engine

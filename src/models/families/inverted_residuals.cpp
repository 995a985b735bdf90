#include "models/families/inverted_residuals.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace flatout::families {

MobileLayers::MobileLayers(Style style, int stem, const LayerKind& activation)
    : style_(std::move(style)) {
  add_unit("conv_stem", "bn1", {stem, same_size(3, 2)}, activation);
}

void MobileLayers::add_stages(const std::vector<std::vector<InvertedResidual>>& stages) {
  double blocks = 0;
  for (const auto& stage : stages) blocks += static_cast<double>(stage.size());
  int number = 0;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (std::size_t block = 0; block < stages[stage].size(); ++block)
      add_block(fmt::format("blocks.{}.{}", stage, block), stages[stage][block], number++ / blocks);
  }
}

void MobileLayers::add_unit(const std::string& conv, const std::string& norm, ConvLayer layer,
                            const std::optional<LayerKind>& activation) {
  if (auto& size = style_.tensorflow_input; size && layer.window.stride == 2) {
    // An even side needs one pixel less, and TensorFlow takes that from the near edge.
    const int half = std::exchange(layer.window.padding, 0);
    network.push_back({conv + ".pad", PadLayer{half - 1 + size->height % 2,
                                               half - 1 + size->width % 2, half, half}});
    size = {(size->height + 1) / 2, (size->width + 1) / 2};
  }
  network.push_back({conv, layer});
  network.push_back({norm, style_.tensorflow_input ? BatchNormLayer{1e-3F} : BatchNormLayer()});
  if (activation) network.push_back({norm + ".act", *activation});
  channels_ = layer.filters;
}

void MobileLayers::add_block(const std::string& name, const InvertedResidual& block, double depth) {
  const std::string shortcut = network.back().name;
  const std::size_t first = network.size();
  const bool keeps_shape = block.stride == 1 && block.filters == channels_;
  const bool widens = block.wide != channels_;
  int norms = 0;
  const auto add = [&](const char* conv, const ConvLayer& layer,
                       const std::optional<LayerKind>& activation) {
    add_unit(name + '.' + conv, fmt::format("{}.bn{}", name, ++norms), layer, activation);
  };
  if (widens) add("conv_pw", {block.wide, same_size(1)}, block.activation);
  add("conv_dw", {block.wide, same_size(block.window, block.stride), false, block.wide},
      block.activation);
  if (block.squeezed > 0) add_squeeze_and_excite(name + ".se", block.squeezed);
  add(widens ? "conv_pwl" : "conv_pw", {block.filters, same_size(1)}, std::nullopt);
  if (keeps_shape) add_shortcut(network, name, "", shortcut, depth);
  network[first].starts_block = true;
}

void MobileLayers::add_squeeze_and_excite(const std::string& name, int units) {
  const std::string map = network.back().name;
  network.push_back({name + ".pool", AdaptiveAveragePoolLayer{1}});
  network.push_back({name + ".conv_reduce", ConvLayer{units, same_size(1), true}});
  network.push_back({name + ".act1", style_.squeeze_activation});
  network.push_back({name + ".conv_expand", ConvLayer{channels_, same_size(1), true}});
  network.push_back({name + ".gate", style_.gate});
  network.push_back({name, MultiplyLayer(), {map, network.back().name}});
}

int rounded_channels(double channels) {
  const int nearest = std::max(8, static_cast<int>(channels + 4) / 8 * 8);
  return nearest < 0.9 * channels ? nearest + 8 : nearest;
}

}  // namespace flatout::families

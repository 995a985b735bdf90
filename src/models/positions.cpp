#include "models/positions.h"

namespace flatout::inline models {

void settle_positions(Model& model) {
  for (const Layer& layer : model.spec.layers()) {
    if (layer.kind.as<TokensLayer>() == nullptr) continue;
    const ForwardGraph forward = model.spec.forward(1, Mode::training);
    const Shape patches = forward.graph.type(forward.outputs.at(layer.inputs[0])).shape;
    const Grid grid{patches[1], patches[2]};
    Variant variant = model.spec.network->variant;
    if (const auto table = model.weights.find(TokensLayer::kPositions);
        table != model.weights.end()) {
      const RowMixture mixture =
          resampled_positions(variant.grid.value_or(grid), grid, variant.antialias);
      HostTensor resampled{{1, mixture.rows(), patches[3]},
                           std::vector<float>(mixture.rows() * patches[3])};
      mixture.apply(table->second.values.data(), patches[3], resampled.values.data());
      table->second = std::move(resampled);
    }
    variant.grid = grid;
    model.spec.network = varied(*model.spec.network, variant);
  }
}

}  // namespace flatout::inline models

#include "train/step_settings.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "options/checks.h"
#include "options/defaults.h"
#include "options/layer_choice.h"
#include "tasks/class_weights.h"

namespace flatout::inline training {

StepSettings resolve_step_settings(TrainOptions& options, const ModelSpec& spec,
                                   const TrainingData& data) {
  if (data.validation.size() == 0 && (options.patience > 0 || options.val_every > 0)) {
    reject("--{} needs validation data; give --val DATA or a --val-split above 0",
           options.patience > 0 ? "patience" : "val-every");
  }
  resolve_update_defaults(options);
  StepSettings settings;
  settings.optimizer.method = optimizer_named(options.optimizer);
  settings.optimizer.momentum = options.momentum;
  settings.optimizer.squares_momentum = options.beta2;
  settings.optimizer.epsilon = options.opt_eps;
  settings.optimizer.largest_norm = static_cast<float>(options.clip_grad);
  settings.weight_decay = *options.weight_decay;
  settings.loss = {static_cast<float>(options.label_smoothing),
                   class_weights(options.class_weights, data)};
  settings.average_decay = options.ema;

  const Network layers = spec.layers();
  settings.rate_factors = rate_factors(layers, options.lr_factor);
  for (const Layer& layer : layers) {
    if (layer.in_head()) settings.rate_factors.emplace(layer.name, *options.head_lr_factor);
  }
  const std::vector<int> distances = blocks_before_head(layers);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    settings.rate_factors.try_emplace(layers[index].name, 1).first->second *=
        std::pow(options.layer_decay, distances[index]);
  }
  settings.drop_path = static_cast<float>(options.drop_path);
  if (options.drop_path > 0 && std::ranges::none_of(layers, [](const Layer& layer) {
        return layer.kind.as<DropPathLayer>() != nullptr &&
               layer.kind.as<DropPathLayer>()->share > 0;
      })) {
    reject(
        "--drop-path has no effect, as {} has no drop_path layer without a rate of its own; leave "
        "it out",
        spec.network->name);
  }
  settings.frozen = frozen_layers(layers, options.freeze);
  if (std::ranges::all_of(spec.parameters(), [&](const Parameter& parameter) {
        return settings.frozen.contains(parameter.layer);
      })) {
    reject("--freeze {} leaves nothing to train; try --freeze backbone", options.freeze);
  }
  return settings;
}

}  // namespace flatout::inline training

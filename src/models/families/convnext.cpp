#include <fmt/core.h>

#include "models/families/families.h"

namespace flatout::families {
namespace {

constexpr LayerNormLayer kNorm{1e-6F};

ConvLayer conv(int filters, Window window, int groups = 1) {
  return {filters, window, true, groups, kInitialDeviation};
}

void add_block(Network& network, const std::string& name, int width, double depth) {
  const std::string shortcut = network.back().name;
  network.push_back(
      {.name = name + ".conv_dw", .kind = conv(width, same_size(7), width), .starts_block = true});
  network.push_back({name + ".norm", kNorm});
  network.push_back({name + ".mlp.fc1", LinearLayer{4 * width, true, true, kInitialDeviation}});
  network.push_back({name + ".mlp.act", UnaryLayer{UnaryFunction::gelu}});
  network.push_back({name + ".mlp.fc2", LinearLayer{width, true, true, kInitialDeviation}});
  // timm keeps the scale in the block itself.
  network.push_back({name, LayerScaleLayer{1e-6F}});
  add_shortcut(network, name, "", shortcut, depth);
}

Network convnext_layers(int width, int third_stage, int classes, const Variant& variant) {
  Network network{{"stem.0", conv(width, {4, 4})}, {"stem.1", kNorm}};
  const std::array blocks{3, 3, third_stage, 3};
  const double last = third_stage + 8;
  for (int stage = 0, number = 0; stage < 4; ++stage, width *= 2) {
    if (stage > 0) {
      network.push_back({fmt::format("stages.{}.downsample.0", stage), kNorm});
      network.push_back({fmt::format("stages.{}.downsample.1", stage), conv(width, {2, 2})});
    }
    for (int block = 0; block < blocks[stage]; ++block)
      add_block(network, fmt::format("stages.{}.blocks.{}", stage, block), width, number++ / last);
  }
  network.push_back(
      {.name = "head.global_pool", .kind = GlobalAveragePoolLayer(), .starts_block = true});
  network.push_back({"head.norm", LayerNormLayer{variant.norm_epsilon.value_or(kNorm.epsilon)}});
  network.push_back(class_scores("head.fc", classes));
  return network;
}

Architecture preset(const std::string& name, int third_stage) {
  const auto make = [=](const Preprocessing& /*input*/, int classes, const Variant& variant) {
    return convnext_layers(96, third_stage, classes, variant);
  };
  Architecture network = timm_preset(name, "in12k_ft_in1k", make, 0.95);
  network.least_size = 32;
  return network;
}

std::string convnext_timm_arguments(const std::string& name) {
  return fmt::format(R"({{
    "output_stride": [32], "depths": [[3, 3, {}, 3]], "dims": [[96, 192, 384, 768]],
    "kernel_sizes": [7], "stem_type": ["patch"], "patch_size": [4], "head_norm_first": [false],
    "conv_mlp": [false], "conv_bias": [true], "use_grn": [false], "act_layer": ["gelu"],
    "norm_eps": [1e-6]}})",
                     name == "convnext_tiny" ? 9 : 27);
}

}  // namespace

Family convnext() {
  return {.presets = {preset("convnext_tiny", 9), preset("convnext_small", 27)},
          .timm_arguments = convnext_timm_arguments};
}

}  // namespace flatout::families

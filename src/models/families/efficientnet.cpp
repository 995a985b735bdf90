#include <cmath>

#include "models/families/families.h"
#include "models/families/inverted_residuals.h"

namespace flatout::families {
namespace {

struct Stage {
  int expansion;
  int window;
  int stride;
  int filters;
  int blocks;
};

struct EfficientNetDesign {
  std::vector<Stage> stages;
  LayerKind activation;
  bool squeezes = true;
  double width = 1;
  double depth = 1;
  bool from_tensorflow = false;
};

Network efficientnet_layers(const EfficientNetDesign& design, const Preprocessing& input,
                            int classes) {
  int channels = rounded_channels(32 * design.width);
  MobileLayers::Style style{.squeeze_activation = design.activation};
  if (design.from_tensorflow) style.tensorflow_input = {input.height, input.width};
  MobileLayers built(style, channels, design.activation);
  std::vector<std::vector<InvertedResidual>> stages;
  for (const Stage& stage : design.stages) {
    std::vector<InvertedResidual>& blocks = stages.emplace_back();
    for (int block = 0; block < std::ceil(stage.blocks * design.depth); ++block) {
      blocks.push_back({channels * stage.expansion, stage.window, block == 0 ? stage.stride : 1,
                        rounded_channels(stage.filters * design.width),
                        design.squeezes ? channels / 4 : 0, design.activation});
      channels = blocks.back().filters;
    }
  }
  built.add_stages(stages);
  const std::size_t end = built.network.size();
  built.add_unit("conv_head", "bn2", {rounded_channels(1280 * design.width), same_size(1)},
                 design.activation);
  built.network[end].starts_block = true;
  built.network.push_back({"global_pool", GlobalAveragePoolLayer()});
  built.network.push_back(class_scores("classifier", classes));
  return built.network;
}

Architecture preset(const std::string& name, const std::string& tag,
                    const EfficientNetDesign& design, int size = 224) {
  const auto make = [design](const Preprocessing& input, int classes, const Variant& /*variant*/) {
    return efficientnet_layers(design, input, classes);
  };
  return timm_preset(name, tag, make, 0.875, size);
}

EfficientNetDesign scaled(double width, double depth, bool from_tensorflow = false) {
  return {{{1, 3, 1, 16, 1},
           {6, 3, 2, 24, 2},
           {6, 5, 2, 40, 2},
           {6, 3, 2, 80, 3},
           {6, 5, 1, 112, 3},
           {6, 5, 2, 192, 4},
           {6, 3, 1, 320, 1}},
          UnaryLayer{UnaryFunction::silu},
          true,
          width,
          depth,
          from_tensorflow};
}

std::string efficientnet_timm_arguments(const std::string& name) {
  return name.starts_with("tf_")
             ? R"({"output_stride": [32], "bn_eps": [1e-3], "pad_type": ["same"]})"
             : R"({"output_stride": [32], "bn_eps": [1e-5], "pad_type": [""]})";
}

}  // namespace

// timm builds its MobileNetV2 as one of these.
Family efficientnet() {
  const EfficientNetDesign mobilenet{{{1, 3, 1, 16, 1},
                                      {6, 3, 2, 24, 2},
                                      {6, 3, 2, 32, 3},
                                      {6, 3, 2, 64, 4},
                                      {6, 3, 1, 96, 3},
                                      {6, 3, 2, 160, 3},
                                      {6, 3, 1, 320, 1}},
                                     ReluLayer{Clamp::relu6},
                                     false};
  return {.presets = {preset("mobilenetv2_100", "ra_in1k", mobilenet),
                      preset("efficientnet_b0", "ra_in1k", scaled(1, 1)),
                      preset("efficientnet_b2", "ra_in1k", scaled(1.1, 1.2), 256),
                      preset("efficientnet_b3", "ra2_in1k", scaled(1.2, 1.4), 288),
                      preset("tf_efficientnet_b0", "ns_jft_in1k", scaled(1, 1, true))},
          .timm_arguments = efficientnet_timm_arguments};
}

}  // namespace flatout::families

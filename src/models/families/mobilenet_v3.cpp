#include <fmt/core.h>

#include "models/families/families.h"
#include "models/families/inverted_residuals.h"

namespace flatout::families {
namespace {

using Stages = std::vector<std::vector<InvertedResidual>>;

constexpr UnaryLayer kHardSwish{UnaryFunction::hard_swish};

Network mobilenet_v3_layers(const Stages& stages, int hidden_units, int classes) {
  MobileLayers built({.gate = UnaryLayer{UnaryFunction::hard_sigmoid}}, 16, kHardSwish);
  built.add_stages(stages);
  Network& network = built.network;
  const std::size_t end = network.size();
  const std::string last = fmt::format("blocks.{}.0", stages.size());
  built.add_unit(last + ".conv", last + ".bn1", {6 * stages.back().back().filters, same_size(1)},
                 kHardSwish);
  network[end].starts_block = true;
  network.push_back(
      {.name = "global_pool", .kind = AdaptiveAveragePoolLayer{1}, .starts_block = true});
  network.push_back({"conv_head", ConvLayer{hidden_units, same_size(1), true}});
  network.push_back({"act2", kHardSwish});
  network.push_back({"flatten", FlattenLayer()});
  network.push_back(class_scores("classifier", classes));
  return network;
}

std::string mobilenet_v3_timm_arguments(const std::string& /*name*/) {
  return R"({"bn_eps": [1e-5], "pad_type": [""], "head_bias": [true], "head_norm": [false]})";
}

}  // namespace

Family mobilenet_v3() {
  const LayerKind relu = ReluLayer();
  const LayerKind swish = kHardSwish;
  const Stages small{
      {{16, 3, 2, 16, 8, relu}},
      {{72, 3, 2, 24, 0, relu}, {88, 3, 1, 24, 0, relu}},
      {{96, 5, 2, 40, 24, swish}, {240, 5, 1, 40, 64, swish}, {240, 5, 1, 40, 64, swish}},
      {{120, 5, 1, 48, 32, swish}, {144, 5, 1, 48, 40, swish}},
      {{288, 5, 2, 96, 72, swish}, {576, 5, 1, 96, 144, swish}, {576, 5, 1, 96, 144, swish}}};
  const Stages large{
      {{16, 3, 1, 16, 0, relu}},
      {{64, 3, 2, 24, 0, relu}, {72, 3, 1, 24, 0, relu}},
      {{72, 5, 2, 40, 24, relu}, {120, 5, 1, 40, 32, relu}, {120, 5, 1, 40, 32, relu}},
      {{240, 3, 2, 80, 0, swish},
       {200, 3, 1, 80, 0, swish},
       {184, 3, 1, 80, 0, swish},
       {184, 3, 1, 80, 0, swish}},
      {{480, 3, 1, 112, 120, swish}, {672, 3, 1, 112, 168, swish}},
      {{672, 5, 2, 160, 168, swish}, {960, 5, 1, 160, 240, swish}, {960, 5, 1, 160, 240, swish}}};
  return {.presets = {timm_preset("mobilenetv3_small_100", "lamb_in1k",
                                  for_any_input(mobilenet_v3_layers, small, 1024), 0.875),
                      timm_preset("mobilenetv3_large_100", "ra_in1k",
                                  for_any_input(mobilenet_v3_layers, large, 1280), 0.875)},
          .timm_arguments = mobilenet_v3_timm_arguments};
}

}  // namespace flatout::families

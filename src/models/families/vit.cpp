#include <fmt/core.h>

#include "models/families/families.h"

namespace flatout::families {
namespace {

constexpr int kBlocks = 12;
constexpr int kHeadChannels = 64;

struct VitDesign {
  int patch;
  int width;
  bool layer_scale;
};

LinearLayer on_each_token(int outputs) { return {outputs, true, true, kInitialDeviation}; }

void add_block(Network& network, int number, const VitDesign& design, const LayerNormLayer& norm) {
  const std::string block = fmt::format("blocks.{}", number);
  const auto add_branch = [&](const std::string& which, const std::vector<Layer>& layers) {
    const std::string shortcut = network.back().name;
    network.push_back(
        {.name = block + ".norm" + which, .kind = norm, .starts_block = which == "1"});
    for (const Layer& layer : layers) network.push_back({block + '.' + layer.name, layer.kind});
    if (design.layer_scale) network.push_back({block + ".ls" + which, LayerScaleLayer()});
    add_shortcut(network, block, which, shortcut, number / (kBlocks - 1.0));
  };
  add_branch("1", {{"attn.qkv", on_each_token(3 * design.width)},
                   {"attn", AttentionLayer{design.width / kHeadChannels}},
                   {"attn.proj", on_each_token(design.width)}});
  add_branch("2", {{"mlp.fc1", on_each_token(4 * design.width)},
                   {"mlp.act", UnaryLayer{UnaryFunction::gelu}},
                   {"mlp.fc2", on_each_token(design.width)}});
}

Network vit_layers(const VitDesign& design, int classes, const Variant& variant) {
  const LayerNormLayer norm{variant.norm_epsilon.value_or(1e-6F)};
  Network network{
      {"patch_embed.proj",
       ConvLayer{design.width, {design.patch, design.patch}, true, 1, kInitialDeviation}},
      {"tokens", TokensLayer()}};
  for (int number = 0; number < kBlocks; ++number) add_block(network, number, design, norm);
  const std::size_t end = network.size();
  if (variant.pooling == Variant::Pooling::mean) {
    network.push_back({"patch_mean", TokenPoolLayer{true}});
    network.push_back({"fc_norm", norm});
  } else {
    network.push_back({"norm", norm});
    network.push_back({"class_token", TokenPoolLayer{false}});
  }
  if (variant.pooling == Variant::Pooling::token_and_mean) {
    network.push_back({"patch_mean", TokenPoolLayer{true}, {"norm"}});
    network.push_back({"pool", ConcatLayer(), {"class_token", "patch_mean"}});
  }
  network[end].starts_block = true;
  network.push_back(class_scores("head", classes));
  return network;
}

Architecture preset(const std::string& name, const std::string& tag, const VitDesign& design,
                    double crop_fraction) {
  const auto make = [design](const Preprocessing& /*input*/, int classes, const Variant& variant) {
    return vit_layers(design, classes, variant);
  };
  Architecture network = timm_preset(name, tag, make, crop_fraction);
  network.size_step = design.patch;
  // Fewer patches than four a side leave attention little to do.
  network.least_size = 4 * design.patch;
  return network;
}

Architecture supervised(const std::string& size, const std::string& tag, int width) {
  Architecture network = preset("vit_" + size + "_patch16_224", tag, {16, width, false}, 0.9);
  network.photo_preprocessing->mean = network.photo_preprocessing->deviation = {0.5F, 0.5F, 0.5F};
  return network;
}

Architecture dinov2(const std::string& size, int width) {
  Architecture network = preset("vit_" + size + "_patch14_dinov2", "", {14, width, true}, 0.875);
  network.pretrained = "hf:facebook/dinov2-" + size;
  return network;
}

std::string vit_timm_arguments(const std::string& name) {
  const int width = name.starts_with("vit_tiny") ? 192 : name.starts_with("vit_small") ? 384 : 768;
  return fmt::format(R"({{
    "global_pool": ["token", "avg"], "patch_size": [{}], "embed_dim": [{}], "num_heads": [{}],
    "depth": [{}], "mlp_ratio": [4], "qkv_bias": [true], "proj_bias": [true], "qk_norm": [false],
    "class_token": [true], "reg_tokens": [0], "pos_embed": ["learn"], "no_embed_class": [false],
    "pre_norm": [false], "final_norm": [true], "pool_include_prefix": [false],
    "act_layer": ["gelu"], "dynamic_img_size": [false, true], "dynamic_img_pad": [false, true]}})",
                     name.ends_with("dinov2") ? 14 : 16, width, width / kHeadChannels, kBlocks);
}

}  // namespace

Family vit() {
  return {.presets = {supervised("tiny", "augreg_in21k_ft_in1k", 192),
                      supervised("small", "augreg_in21k_ft_in1k", 384),
                      supervised("base", "augreg2_in21k_ft_in1k", 768), dinov2("small", 384),
                      dinov2("base", 768)},
          .timm_arguments = vit_timm_arguments};
}

}  // namespace flatout::families

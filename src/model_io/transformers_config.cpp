#include "model_io/transformers_config.h"

#include <limits>

#include "base/error.h"
#include "model_io/config_keys.h"
#include "model_io/network_match.h"

namespace flatout::inline model_io {
namespace {

using nlohmann::json;

// For each model_type: how its classes' names start, transformers' defaults for the keys that we
// honour and for those that shape the network, and where each of our networks departs from those.
constexpr const char* kModelTypes = R"({
  "vit": {
    "class": "ViT",
    "honoured": {"layer_norm_eps": 1e-12, "image_size": 224},
    "shape": {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072,
              "num_hidden_layers": 12, "patch_size": 16, "hidden_act": "gelu", "qkv_bias": true},
    "networks": {
      "vit_tiny_patch16_224":
          {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768},
      "vit_small_patch16_224":
          {"hidden_size": 384, "num_attention_heads": 6, "intermediate_size": 1536},
      "vit_base_patch16_224": {}}},
  "dinov2": {
    "class": "Dinov2",
    "honoured": {"layer_norm_eps": 1e-6, "image_size": 224},
    "shape": {"hidden_size": 768, "num_attention_heads": 12, "mlp_ratio": 4,
              "num_hidden_layers": 12, "patch_size": 14, "hidden_act": "gelu", "qkv_bias": true,
              "use_swiglu_ffn": false},
    "networks": {
      "vit_small_patch14_dinov2": {"hidden_size": 384, "num_attention_heads": 6},
      "vit_base_patch14_dinov2": {}}},
  "resnet": {
    "class": "ResNet",
    "honoured": {"image_size": 224},
    "shape": {"embedding_size": 64, "hidden_sizes": [256, 512, 1024, 2048], "depths": [3, 4, 6, 3],
              "layer_type": "bottleneck", "hidden_act": "relu",
              "downsample_in_first_stage": false, "downsample_in_bottleneck": false},
    "networks": {
      "resnet18":
          {"hidden_sizes": [64, 128, 256, 512], "layer_type": "basic", "depths": [2, 2, 2, 2]},
      "resnet34": {"hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"},
      "resnet50": {}}},
  "convnext": {
    "class": "ConvNext",
    "honoured": {"layer_norm_eps": 1e-12, "image_size": 224},
    "shape": {"hidden_sizes": [96, 192, 384, 768], "depths": [3, 3, 9, 3], "num_stages": 4,
              "patch_size": 4, "hidden_act": "gelu"},
    "networks": {"convnext_tiny": {}, "convnext_small": {"depths": [3, 3, 27, 3]}}}})";

// These are read elsewhere, are records, act only in training, or concern outputs that a
// classifier does not use.
const std::set<std::string>& harmless_keys() {
  // clang-format off
  static const std::set<std::string> kKeys{
      "model_type", "layer_norm_eps", "image_size", "id2label", "label2id", "num_labels",
      "transformers_version", "torch_dtype", "dtype", "finetuning_task", "attn_implementation",
      "max_length", "padding", "use_cache", "return_dict", "torchscript", "tie_word_embeddings",
      "initializer_range", "layerscale_value", "layer_scale_init_value", "drop_path_rate",
      "hidden_dropout_prob", "attention_probs_dropout_prob", "gradient_checkpointing",
      "use_mask_token", "encoder_stride", "pooler_act", "pooler_output_size", "out_features",
      "out_indices", "stage_names", "apply_layernorm", "reshape_hidden_states",
      "output_attentions", "output_hidden_states", "chunk_size_feed_forward"};
  // clang-format on
  return kKeys;
}

// The one with the fewest differences, so that a refusal names only what is wrong.
std::string nearest_network(const json& type, const json& settings) {
  std::string nearest;
  int fewest = std::numeric_limits<int>::max();
  for (const auto& [name, departures] : type.at("networks").get_ref<const json::object_t&>()) {
    const json shape = with_defaults(departures, type.at("shape"));
    int differences = 0;
    for (const auto& [key, value] : shape.get_ref<const json::object_t&>())
      differences += settings.at(key) == value ? 0 : 1;
    if (differences >= fewest) continue;
    fewest = differences;
    nearest = name;
  }
  return nearest;
}

void check_settings(const json& type, const std::string& network, const json& settings) {
  json allowed = json::parse(R"({"num_channels": [3], "pruned_heads": [{}], "is_decoder": [false],
    "is_encoder_decoder": [false], "problem_type": ["single_label_classification"]})");
  for (const char* kind : {"Model", "ForImageClassification"})
    allowed["architectures"].push_back(json::array({type.at("class").get<std::string>() + kind}));
  const json shape = with_defaults(type.at("networks").at(network), type.at("shape"));
  for (const auto& [key, value] : shape.get_ref<const json::object_t&>())
    allowed[key] = json::array({value});
  RefusedSettings refused;
  refused.check_all(settings, allowed, harmless_keys());
  refused.reject_if_any();
}

Variant variant_of(const Architecture& network, const json& type, const json& settings) {
  Variant variant{.grid = patch_grid(network, read_size(settings.at("image_size")))};
  if (variant.grid) variant.antialias = false;
  if (!type.at("honoured").contains("layer_norm_eps")) return variant;
  const auto epsilon = settings.at("layer_norm_eps").get<double>();
  if (epsilon < 1e-29 || epsilon > 1)
    reject("its layer_norm_eps is {}, but must be from 1e-29 to 1", epsilon);
  variant.norm_epsilon = static_cast<float>(epsilon);
  return variant;
}

// That of the type's best-known weights.
Preprocessing usual_input(const std::string& type, const json& settings) {
  Preprocessing input = imagenet_preprocessing();
  input.fit = Fit::floored_crop;
  input.crop_fraction = 0.875;
  if (type != "vit") return input;
  const ImageSize size = read_size(settings.at("image_size"));
  const std::vector<float> halves(3, 0.5F);
  return {size.height, size.width, 3, Interpolation::bilinear, Fit::squash, 1, halves, halves};
}

}  // namespace

ModelConfig transformers_config(const json& config) {
  const json types = json::parse(kModelTypes);
  const auto type_name = config.at("model_type").get<std::string>();
  if (!types.contains(type_name)) {
    reject("its model_type is \"{}\", but flatout has only vit, dinov2, resnet and convnext",
           type_name.substr(0, 60));
  }
  const json& type = types.at(type_name);
  const json settings = with_defaults(config, with_defaults(type.at("honoured"), type.at("shape")));
  const ArchitecturePtr network = find_built_in(nearest_network(type, settings));
  check_settings(type, network->name, settings);
  ModelConfig found;
  found.spec.network = varied(*network, variant_of(*network, type, settings));
  found.spec.preprocessing = usual_input(type_name, settings);
  found.labels = read_labels(settings.value("id2label", json()), "id2label");
  found.transformers_type = type_name;
  return found;
}

}  // namespace flatout::inline model_io

#include "model_io/timm_config.h"

#include <algorithm>

#include "base/error.h"
#include "model_io/config_keys.h"
#include "model_io/network_match.h"
#include "models/metadata.h"

namespace flatout::inline model_io {
namespace {

using nlohmann::json;

bool takes_patches(const Architecture& network) { return network.size_step > 1; }

bool pools_patches(const json& config, const json& arguments) {
  return arguments.value("global_pool", config.value("global_pool", json())) == "avg";
}

// For each of timm's arguments, the values with which it builds the network that we have.
json allowed_values(const std::string& architecture) {
  const Family& family = *family_of(architecture);
  json values = json::parse(family.timm_arguments ? family.timm_arguments(architecture) : "{}");
  values.emplace("global_pool", json::array({"avg", "fast", "fastavg"}));
  values.emplace("features_only", json::array({false}));
  return values;
}

void check_settings(const Architecture& network, const json& config, const json& arguments) {
  // The first is honoured, the tensors settle the next three, and the others act only in timm's
  // own training.
  std::set<std::string> harmless{
      "in_chans",        "num_classes",    "init_values",     "ls_init_value",
      "drop_rate",       "drop_path_rate", "drop_block_rate", "pos_drop_rate",
      "patch_drop_rate", "proj_drop_rate", "attn_drop_rate",  "bn_momentum",
      "zero_init_last",  "weight_init",    "fix_init",        "head_init_scale"};
  json allowed = allowed_values(network.name);
  if (takes_patches(network)) {
    harmless.insert("img_size");
    allowed["fc_norm"] = json::array({pools_patches(config, arguments)});
  }
  RefusedSettings refused;
  refused.check_all(arguments, allowed, harmless);
  refused.unless_among("global_pool", config.value("global_pool", json()),
                       allowed.at("global_pool"));
  const json& recipe = config.at("pretrained_cfg");
  refused.unless_among("label_offset", recipe.value("label_offset", json()), json::array({0}));
  // `true` is about the original weights, which the hub has in converted form.
  refused.unless_among("custom_load", recipe.value("custom_load", json()),
                       json::array({false, true}));
  refused.unless_among("hf_hub_filename", recipe.value("hf_hub_filename", json()),
                       json::array({kWeightsNames[0], kWeightsNames[1]}));
  refused.reject_if_any();
}

Preprocessing read_input(json recipe, const json& arguments) {
  if (arguments.contains("in_chans")) recipe.at("input_size").at(0) = arguments.at("in_chans");
  Preprocessing input = read_preprocessing(recipe);
  for (const char* key : {"mean", "std"}) {
    const json& values = recipe.at(key);
    if (std::ssize(values) != input.channels &&
        std::count(values.begin(), values.end(), values.at(0)) != std::ssize(values)) {
      reject("its {} has {} values, but its input has {} channel", key, values.size(),
             input.channels);
    }
  }
  return input;
}

void describe_transformer(ModelSpec& spec, const json& config, const json& arguments) {
  const bool fixed = config.at("pretrained_cfg").value("fixed_input_size", false) &&
                     !arguments.value("dynamic_img_size", false);
  Variant variant;
  if (pools_patches(config, arguments)) variant.pooling = Variant::Pooling::mean;
  if (arguments.contains("img_size")) {
    const ImageSize size = read_size(arguments.at("img_size"));
    variant.grid = patch_grid(*spec.network, size);
    if (fixed) spec = spec.with_input_size(size);
  } else if (fixed) {
    variant.grid = patch_grid(*spec.network, {spec.preprocessing.height, spec.preprocessing.width});
  }
  spec.network = varied(*spec.network, variant);
}

}  // namespace

ModelConfig timm_config(const json& config) {
  const ArchitecturePtr network = network_named(config.at("architecture"));
  const json given = config.value("model_args", json());
  const json arguments = given.is_null() ? json::object() : with_defaults(given, json::object());
  check_settings(*network, config, arguments);
  const json& recipe = config.at("pretrained_cfg");
  const json names = config.value("label_names", recipe.value("label_names", json()));
  // Member by member: GCC 12 destroys a nested aggregate twice if a later initialiser throws.
  ModelConfig found;
  found.spec = {network, read_input(recipe, arguments)};
  found.labels = read_labels(names, "label_names");
  found.gaps_allowed = names.is_object();
  if (takes_patches(*network)) describe_transformer(found.spec, config, arguments);
  return found;
}

}  // namespace flatout::inline model_io

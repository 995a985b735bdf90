#include "model_io/transformers_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "models/renaming.h"

namespace flatout::inline model_io {
namespace {

// Each replaces its first match, in this order, in a name that is written "^.NAME.".
using Rules = std::vector<std::pair<std::string, std::string>>;

// Files have the older names, unless someone has saved the state dict of transformers 5 by hand.
Rules transformer_rules() {
  return {{"^.embeddings.patch_embeddings.projection.", "^.patch_embed.proj."},
          {"^.embeddings.position_embeddings.", "^.pos_embed."},
          {"^.embeddings.", "^."},
          {"^.encoder.layer.", "^.blocks."},
          {"^.layers.", "^.blocks."},
          {"^.layernorm.", "^.norm."},
          {"^.classifier.", "^.head."},
          {".attention.attention.query.", ".attn.q_proj."},
          {".attention.attention.key.", ".attn.k_proj."},
          {".attention.attention.value.", ".attn.v_proj."},
          {".attention.output.dense.", ".attn.proj."},
          {".attention.o_proj.", ".attn.proj."},
          {".attention.", ".attn."},
          {".intermediate.dense.", ".mlp.fc1."},
          {".output.dense.", ".mlp.fc2."},
          {".layernorm_before.", ".norm1."},
          {".layernorm_after.", ".norm2."},
          {".layer_scale1.lambda1.", ".ls1.gamma."},
          {".layer_scale2.lambda1.", ".ls2.gamma."}};
}

Rules resnet_rules() {
  Rules rules{{"^.embedder.embedder.convolution.", "^.conv1."},
              {"^.embedder.embedder.normalization.", "^.bn1."},
              {"^.classifier.1.", "^.fc."},
              {".shortcut.convolution.", ".downsample.0."},
              {".shortcut.normalization.", ".downsample.1."}};
  for (int index = 0; index < 4; ++index) {
    const auto add = [&](const char* before, const char* after, const char* ours) {
      rules.emplace_back(fmt::format("{}.{}.{}.", before, index, after),
                         fmt::format(".{}{}.", ours, index + 1));
    };
    add(".encoder.stages", "layers", "layer");
    add(".layer", "convolution", "conv");
    add(".layer", "normalization", "bn");
  }
  return rules;
}

Rules convnext_rules() {
  return {{"^.embeddings.patch_embeddings.", "^.stem.0."},
          {"^.embeddings.layernorm.", "^.stem.1."},
          {"^.encoder.", "^."},
          {"^.layernorm.", "^.head.norm."},
          {"^.classifier.", "^.head.fc."},
          {".downsampling_layer.", ".downsample."},
          {".layers.", ".blocks."},
          {".dwconv.", ".conv_dw."},
          {".layernorm.", ".norm."},
          {".pwconv1.", ".mlp.fc1."},
          {".pwconv2.", ".mlp.fc2."},
          {".layer_scale_parameter.", ".gamma."}};
}

std::string rewritten(const std::string& name, const Rules& rules) {
  std::string text = "^." + name + '.';
  for (const auto& [from, to] : rules) {
    if (const std::size_t at = text.find(from); at != std::string::npos)
      text.replace(at, from.size(), to);
  }
  return text.substr(2, text.size() - 3);
}

// `part` is "weight" or "bias".
void join_projections(Weights& weights, const std::string& attention, const std::string& part) {
  const auto name = [&](const char* layer) { return attention + layer + '.' + part; };
  const std::array parts{weights.find(name("q_proj")), weights.find(name("k_proj")),
                         weights.find(name("v_proj"))};
  const bool alike = std::ranges::all_of(parts, [&](const auto& one) {
    return one != weights.end() && one->second.shape == parts[0]->second.shape &&
           !one->second.shape.empty() && !one->second.values.empty();
  });
  if (!alike || weights.contains(name("qkv"))) return;
  HostTensor& joined = weights[name("qkv")] = {parts[0]->second.shape};
  joined.shape[0] *= 3;
  joined.values.reserve(3 * parts[0]->second.values.size());
  for (const auto& one : parts) {
    joined.values.insert(joined.values.end(), one->second.values.begin(), one->second.values.end());
    weights.erase(one);
  }
}

}  // namespace

bool has_transformers_names(const Weights& weights) {
  return std::ranges::any_of(weights, [](const auto& entry) {
    return entry.first.find("embeddings.patch_embeddings.") != std::string::npos ||
           entry.first.find("embedder.embedder.") != std::string::npos;
  });
}

void rename_from_transformers(Weights& weights, const std::string& model_type) {
  Rules rules = model_type == "resnet"     ? resnet_rules()
                : model_type == "convnext" ? convnext_rules()
                                           : transformer_rules();
  // A classifier keeps its backbone under the type's name.
  rules.emplace(rules.begin(), "^." + model_type + '.', "^.");
  rename_tensors(weights, [&](const std::string& name) { return rewritten(name, rules); });
  std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with("pooler."); });
  for (int block = 0; weights.contains(fmt::format("blocks.{}.attn.q_proj.weight", block));
       ++block) {
    for (const char* part : {"weight", "bias"})
      join_projections(weights, fmt::format("blocks.{}.attn.", block), part);
  }
}

}  // namespace flatout::inline model_io

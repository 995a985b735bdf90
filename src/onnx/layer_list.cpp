#include "onnx/layer_list.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"

namespace flatout::inline onnx {
namespace {

// Empty unless a network file can hold it.
std::string layer_of(const std::string& weight_name) {
  constexpr std::string_view kSuffix = ".weight";
  const bool plain = weight_name.ends_with(kSuffix) &&
                     weight_name.find("..") == std::string::npos &&
                     std::ranges::all_of(weight_name, [](unsigned char letter) {
                       return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
                     });
  return plain ? weight_name.substr(0, weight_name.size() - kSuffix.size()) : "";
}

}  // namespace

std::string LayerList::add(const std::string& type, const std::vector<std::string>& inputs,
                           const std::string& keys, const std::string& weight_name) {
  std::string name = layer_of(weight_name);
  while (name.empty() || !names_.insert(name).second)
    name = fmt::format("{}{}", type, ++counts_[type]);
  const bool follows = inputs == std::vector{last()};
  layers_.push_back(
      {name, type,
       follows ? keys : fmt::format("{}inputs = [\"{}\"]\n", keys, fmt::join(inputs, "\", \""))});
  return name;
}

bool LayerList::has_after_head(std::string_view type) const {
  const auto last = std::find_if(layers_.rbegin(), layers_.rend(), [&](const Entry& layer) {
    return layer.type == type || layer_type(layer.type).facts.can_be_head;
  });
  return last != layers_.rend() && last->type == type;
}

std::string LayerList::network_file(std::int64_t channels, std::int64_t classes,
                                    const Weights& weights) const {
  const auto is_weighted = [](const Entry& layer) {
    return layer_type(layer.type).facts.can_be_head;
  };
  const auto head = std::find_if(layers_.rbegin(), layers_.rend(), is_weighted);
  if (head == layers_.rend()) reject("it has no Conv or Gemm; export a classifier");
  std::string text = fmt::format("version = 1\nchannels = {}\n", channels);
  for (const Entry& layer : layers_) {
    text += fmt::format("\n[[layer]]\nname = \"{}\"\ntype = \"{}\"\n{}", layer.name, layer.type,
                        layer.keys);
    if (!is_weighted(layer)) continue;
    const std::int64_t count = weights.at(layer.name + ".weight").shape[0];
    text +=
        fmt::format("{} = {}\nbias = {}\n", layer.type == "conv" ? "filters" : "outputs",
                    &layer == &*head && count == classes ? "\"classes\"" : std::to_string(count),
                    weights.contains(layer.name + ".bias"));
  }
  return text;
}

}  // namespace flatout::inline onnx

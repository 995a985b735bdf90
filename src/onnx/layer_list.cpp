#include "onnx/layer_list.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "nn/network.h"
#include "onnx/unsupported.h"
#include "onnx/view.h"

namespace flatout::inline onnx {
namespace {

// PyTorch's name for the layer, if a tensor still has it and a network file can hold it.
std::string given_name(const ListedLayer& layer) {
  for (const std::string& origin : layer.origins) {
    const bool plain = origin.find("..") == std::string::npos &&
                       std::ranges::all_of(origin, [](unsigned char letter) {
                         return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
                       });
    if (plain &&
        (origin.ends_with(".weight") || origin.ends_with(".bias") || origin.ends_with(".gamma")))
      return origin.substr(0, origin.rfind('.'));
  }
  return "";
}

bool has_filters(const ListedLayer& layer) { return layer_type(layer.type).facts.can_be_head; }

std::string size_keys(const ListedLayer& layer, bool per_class) {
  return fmt::format("{} = {}\nbias = {}\n", layer.type == "conv" ? "filters" : "outputs",
                     per_class ? "\"classes\"" : std::to_string(layer.shape.back()),
                     layer.tensors.contains(".bias"));
}

}  // namespace

LayerId LayerList::add(ListedLayer layer) {
  const std::int64_t elements = count_of(layer.shape);
  require(elements > 0, "with an empty result");
  require(elements / layer.shape[0] <= INT32_MAX, "with a huge result");
  layers_.push_back(std::move(layer));
  return layers_.size() - 1;
}

LayerId LayerList::read_image(const std::vector<Normalisation>& channels) {
  require(normalisation_.empty() || normalisation_ == channels,
          "on an image that is normalised in two ways");
  normalisation_ = channels;
  return kImage;
}

std::vector<LayerId> LayerList::needed_for(LayerId output) const {
  std::set<LayerId> needed{output};
  for (LayerId id = output; id != kImage; --id) {
    if (needed.contains(id)) needed.insert(layers_[id].inputs.begin(), layers_[id].inputs.end());
  }
  needed.erase(kImage);
  return {needed.begin(), needed.end()};
}

bool LayerList::has_after_head(LayerId output, std::string_view type) const {
  const std::vector<LayerId> ids = needed_for(output);
  const auto last = std::find_if(ids.rbegin(), ids.rend(), [&](LayerId id) {
    return layers_[id].type == type || has_filters(layers_[id]);
  });
  return last != ids.rend() && layers_[*last].type == type;
}

std::map<LayerId, std::string> LayerList::names_of(const std::vector<LayerId>& ids) const {
  std::map<LayerId, std::string> names{{kImage, kInputName}};
  std::set<std::string> taken{kInputName};
  std::map<std::string, int> counts;
  for (const LayerId id : ids) {
    const std::string& type = layers_[id].type;
    std::string& name = names[id] = given_name(layers_[id]);
    while (name.empty() || !taken.insert(name).second)
      name = fmt::format("{}{}", type, ++counts[type]);
  }
  return names;
}

WrittenNetwork LayerList::written(LayerId output) const {
  const std::vector<LayerId> ids = needed_for(output);
  const auto head =
      std::find_if(ids.rbegin(), ids.rend(), [&](LayerId id) { return has_filters(layers_[id]); });
  if (head == ids.rend()) reject("it has no Conv or Gemm; export a classifier");
  const std::map<LayerId, std::string> names = names_of(ids);
  WrittenNetwork result{fmt::format("version = 1\nchannels = {}\n", layers_[kImage].shape.back())};
  LayerId previous = kImage;
  for (const LayerId id : ids) {
    const ListedLayer& layer = layers_[id];
    result.text += fmt::format("\n[[layer]]\nname = \"{}\"\ntype = \"{}\"\n{}", names.at(id),
                               layer.type, layer.keys);
    if (layer.inputs != std::vector{previous}) {
      std::vector<std::string> inputs;
      for (const LayerId input : layer.inputs) inputs.push_back(names.at(input));
      result.text += fmt::format("inputs = [\"{}\"]\n", fmt::join(inputs, "\", \""));
    }
    const bool per_class = id == *head && layer.shape.back() == layers_[output].shape.back();
    if (has_filters(layer)) result.text += size_keys(layer, per_class);
    for (const auto& [name, tensor] : layer.tensors)
      result.weights[name.starts_with('.') ? names.at(id) + name : name] = *tensor;
    previous = id;
  }
  return result;
}

}  // namespace flatout::inline onnx

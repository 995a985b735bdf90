#include "model_io/open_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "hub/hub.h"
#include "hub/torchvision.h"
#include "model_io/timm_config.h"
#include "models/network_file.h"
#include "models/transplant.h"

namespace flatout::inline model_io {
namespace {

constexpr std::string_view kTorchvision = "torchvision:";
constexpr const char* kHubWeights = "model.safetensors";
constexpr const char* kHubConfig = "config.json";

Model open_from_torchvision(const std::string& name, const PreprocessingOptions& flags,
                            Observer& observer) {
  std::vector<std::string> offered;
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (!network->torchvision_file.empty() && network->name == network->backbone)
      offered.push_back(network->name);
  }
  if (std::ranges::count(offered, name) == 0) {
    std::ranges::sort(offered);
    reject("there is no model {}{}; choose {} or {}", kTorchvision, name,
           fmt::join(offered.begin(), offered.end() - 1, ", "), offered.back());
  }
  const std::filesystem::path path =
      fetch_from_torchvision(find_built_in(name)->torchvision_file, observer);
  Observer nothing_is_assumed;
  Model model = read_model_file(path, nothing_is_assumed, {flags});
  if (model.spec.network->backbone != name) {
    reject("{} holds a {}, not a {}; delete it to download it again", path.string(),
           model.spec.network->name, name);
  }
  // GoogLeNet's file has auxiliary heads, but they were never trained.
  transplant(model, {find_built_in(name), model.spec.preprocessing, model.spec.classes},
             path.string());
  return model;
}

// timm fetches its own models' weights without their config.json, as it knows what they are.
Model open_without_config(HubRepository& hub, const std::string& name,
                          const ArchitecturePtr& network, const PreprocessingOptions& flags,
                          Observer& observer) {
  Observer nothing_is_assumed;
  const ModelSpec expected{network};
  return read_model_file(hub.fetch(kHubWeights),
                         name == network->pretrained ? nothing_is_assumed : observer,
                         {flags, &expected});
}

// The built-in network of a name such as "hf:timm/resnet50.tv_in1k"; null if there is none.
ArchitecturePtr timm_network(const std::string& name) {
  for (const ArchitecturePtr& network : built_in_networks()) {
    const std::string start = "hf:timm/" + network->name + '.';
    if (name.starts_with(start) && network->pretrained.starts_with(start)) return network;
  }
  return nullptr;
}

Model open_from_hub(const std::string& name, const ModelHints& hints, Observer& observer) {
  HubRepository hub(name.substr(name.find(':') + 1), observer);
  const bool weights_alone = hub.is_cached(kHubWeights) && !hub.is_cached(kHubConfig);
  const ArchitecturePtr known = weights_alone ? timm_network(name) : nullptr;
  if (known && name == known->pretrained)
    return open_without_config(hub, name, known, hints.flags, observer);
  std::filesystem::path config;
  try {
    config = hub.fetch(kHubConfig);
  } catch (const InputError& error) {
    if (!known) throw;
    observer.warning(error.what());
    return open_without_config(hub, name, known, hints.flags, observer);
  }
  // An unsupported network is refused before its weights are fetched.
  read_timm_config(config, name);
  return read_model_file(hub.fetch(kHubWeights), observer, hints);
}

}  // namespace

bool is_published_name(const std::string& name) {
  return name.starts_with("hf:") || name.starts_with(kTorchvision);
}

ArchitecturePtr open_network(const std::string& name) {
  return is_network_file(name) ? read_network_file(name) : find_built_in(name);
}

Model open_model(const std::string& name, Observer& observer, const ModelHints& hints) {
  namespace fs = std::filesystem;
  if (name.starts_with(kTorchvision)) {
    return open_from_torchvision(name.substr(kTorchvision.size()), hints.flags, observer);
  }
  if (name.starts_with("hf:")) return open_from_hub(name, hints, observer);
  std::error_code ignored;
  if (fs::is_directory(name, ignored)) {
    for (const char* file : {kBestModelName, kHubWeights}) {
      const fs::path path = fs::path(name) / file;
      if (fs::exists(path, ignored)) return read_model_file(path, observer, hints);
    }
    reject(
        "the folder {} holds no {}; give a run folder that has finished an epoch, or a model file",
        name, kBestModelName);
  }
  if (is_network_file(name)) {
    reject("{} is a network file, which has no weights; give a model that was trained from it",
           name);
  }
  if (!fs::exists(name, ignored)) {
    const ArchitecturePtr network = find_built_in(name);
    reject(
        "there is no model {}; give a model file, a run folder, an ONNX file, or a hub name such "
        "as {}",
        name,
        network != nullptr && !network->pretrained.empty() ? network->pretrained
                                                           : "hf:timm/resnet50.a1_in1k");
  }
  return read_model_file(name, observer, hints);
}

}  // namespace flatout::inline model_io

#include "model_io/open_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "hub/hub.h"
#include "hub/torchvision.h"
#include "model_io/image_processor.h"
#include "model_io/model_config.h"
#include "models/network_file.h"
#include "models/transplant.h"

namespace flatout::inline model_io {
namespace {

constexpr std::string_view kTorchvision = "torchvision:";
constexpr const char* kHubWeights = kWeightsNames[0];
constexpr const char* kPickledHubWeights = kWeightsNames[1];

// timm writes the second.
bool is_hub_name(const std::string& name) {
  return name.starts_with("hf:") || name.starts_with("hf-hub:");
}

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

bool has_cached_weights(HubRepository& hub) {
  return hub.is_cached(kHubWeights) || hub.is_cached(kPickledHubWeights);
}

std::filesystem::path fetch_weights(HubRepository& hub, const std::string& name) {
  for (const char* file : {kHubWeights, kPickledHubWeights}) {
    if (hub.is_cached(file)) return hub.fetch(file);
  }
  for (const char* file : {kHubWeights, kPickledHubWeights}) {
    if (const auto path = hub.fetch_if_present(file)) return *path;
  }
  reject("{} has neither {} nor {}; download its weights by hand, and give their path", name,
         kHubWeights, kPickledHubWeights);
}

// timm fetches its own models' weights without their config.json, as it knows what they are.
Model open_without_config(HubRepository& hub, const std::string& name,
                          const ArchitecturePtr& network, ModelHints hints, Observer& observer) {
  Observer nothing_is_assumed;
  const ModelSpec expected{network};
  hints.expected = &expected;
  return read_model_file(fetch_weights(hub, name),
                         name == network->pretrained ? nothing_is_assumed : observer, hints);
}

// The built-in network of a name such as "hf:timm/resnet50.tv_in1k"; null if there is none.
ArchitecturePtr timm_network(const std::string& name) {
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (name.starts_with("hf:timm/" + network->name + '.') &&
        family_of(network->name)->timm_arguments)
      return network;
  }
  return nullptr;
}

// An unsupported network or input is refused before the weights are fetched.
void check_description(HubRepository& hub, const std::filesystem::path& config_path,
                       const std::string& name) {
  const std::string type = read_model_config(config_path, name).transformers_type;
  if (type.empty()) return;
  if (const auto processor = hub.fetch_if_present(kProcessorName))
    read_image_processor(*processor, fmt::format("{} of {}", kProcessorName, name), type);
}

Model open_from_hub(const std::string& repository, const ModelHints& hints, Observer& observer) {
  const std::string name = "hf:" + repository;
  HubRepository hub(repository, observer);
  const bool weights_alone = has_cached_weights(hub) && !hub.is_cached(kConfigName);
  const ArchitecturePtr known = weights_alone ? timm_network(name) : nullptr;
  if (known && name == known->pretrained)
    return open_without_config(hub, name, known, hints, observer);
  std::filesystem::path config;
  try {
    config = hub.fetch(kConfigName);
  } catch (const InputError& error) {
    if (!known) throw;
    observer.warning(error.what());
    return open_without_config(hub, name, known, hints, observer);
  }
  check_description(hub, config, name);
  return read_model_file(fetch_weights(hub, name), observer, hints);
}

std::filesystem::path model_in_folder(const std::filesystem::path& folder) {
  std::error_code absent;
  if (std::filesystem::exists(folder / kBestModelName, absent)) return folder / kBestModelName;
  for (const char* file : kWeightsNames) {
    if (std::filesystem::exists(folder / file, absent)) return folder / file;
  }
  reject(
      "the folder {} holds no {}, {} or {}; give a run folder that has finished an epoch, or a "
      "model file",
      folder.string(), kBestModelName, kHubWeights, kPickledHubWeights);
}

}  // namespace

bool is_published_name(const std::string& name) {
  return is_hub_name(name) || name.starts_with(kTorchvision);
}

ArchitecturePtr open_network(const std::string& name) {
  return is_network_file(name) ? read_network_file(name) : find_built_in(name);
}

Model open_model(const std::string& name, Observer& observer, const ModelHints& hints) {
  namespace fs = std::filesystem;
  if (name.starts_with(kTorchvision)) {
    return open_from_torchvision(name.substr(kTorchvision.size()), hints.flags, observer);
  }
  if (is_hub_name(name)) return open_from_hub(name.substr(name.find(':') + 1), hints, observer);
  std::error_code ignored;
  if (fs::is_directory(name, ignored))
    return read_model_file(model_in_folder(name), observer, hints);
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

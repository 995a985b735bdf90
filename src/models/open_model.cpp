#include "models/open_model.h"

#include "base/error.h"
#include "base/files.h"
#include "models/metadata.h"
#include "models/model_file.h"
#include "models/network_file/network_file.h"
#include "models/transplant.h"
#include "store/hub.h"
#include "store/torchvision.h"

namespace flatout {
namespace {

constexpr std::string_view kTorchvision = "torchvision:";

Model open_from_torchvision(const std::string& name, Observer& observer) {
  // Their default weights, which the built-in networks' recipes go with.
  const std::map<std::string, const char*> files{{"alexnet", "alexnet-owt-7be5be79.pth"},
                                                 {"googlenet", "googlenet-1378be20.pth"},
                                                 {"mobilenet_v2", "mobilenet_v2-7ebf99e0.pth"},
                                                 {"vgg16", "vgg16-397923af.pth"}};
  const auto file = files.find(name);
  if (file == files.end()) {
    reject("there is no model {}{}; choose alexnet, googlenet, mobilenet_v2 or vgg16", kTorchvision,
           name);
  }
  const std::filesystem::path path = fetch_from_torchvision(file->second, observer);
  Observer nothing_is_assumed;
  Model model = read_model_file(path, nothing_is_assumed);
  if (model.spec.network->family != name) {
    reject("{} holds a {}, not a {}; delete it to download it again", path.string(),
           model.spec.network->name, name);
  }
  // GoogLeNet's file has auxiliary heads, but they were never trained.
  transplant(model, {find_built_in(name), model.spec.preprocessing, model.spec.classes},
             path.string());
  return model;
}

}  // namespace

bool is_published_name(const std::string& name) {
  return name.starts_with("hf:") || name.starts_with(kTorchvision);
}

ArchitecturePtr open_network(const std::string& name) {
  return is_network_file(name) ? read_network_file(name) : find_built_in(name);
}

Model open_model(const std::string& name, Observer& observer, const ModelSpec* expected) {
  namespace fs = std::filesystem;
  constexpr const char* kHubWeights = "model.safetensors";

  if (name.starts_with(kTorchvision)) {
    return open_from_torchvision(name.substr(kTorchvision.size()), observer);
  }
  if (name.starts_with("hf:")) {
    const std::string repository = name.substr(3);
    // An unsupported network is refused before its weights are fetched.
    const fs::path config = fetch_from_hub(repository, "config.json", observer);
    from_timm_config(read_file(config, kLargestTimmConfig), name);
    return read_model_file(fetch_from_hub(repository, kHubWeights, observer), observer);
  }
  std::error_code ignored;
  if (fs::is_directory(name, ignored)) {
    for (const char* file : {kBestModelName, kHubWeights}) {
      const fs::path path = fs::path(name) / file;
      if (fs::exists(path, ignored)) return read_model_file(path, observer, expected);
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
  return read_model_file(name, observer, expected);
}

}  // namespace flatout

#include "models/open_model.h"

#include "base/error.h"
#include "base/files.h"
#include "models/metadata.h"
#include "models/model_file.h"
#include "store/hub.h"

namespace flatout {

Model open_model(const std::string& name, Observer& observer) {
  namespace fs = std::filesystem;
  constexpr const char* kHubWeights = "model.safetensors";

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
      if (fs::exists(path, ignored)) return read_model_file(path, observer);
    }
    reject(
        "the folder {} holds no {}; give a run folder that has finished an epoch, or a model file",
        name, kBestModelName);
  }
  if (!fs::exists(name, ignored)) {
    const BuiltIn* network = find_built_in(name);
    reject("there is no model {}; give a model file, a run folder, or a hub name such as {}", name,
           network != nullptr && !network->pretrained.empty() ? network->pretrained
                                                              : "hf:timm/resnet50.a1_in1k");
  }
  return read_model_file(name, observer);
}

}  // namespace flatout

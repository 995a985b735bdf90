#include "model_io/model_config.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "model_io/config_keys.h"
#include "model_io/timm_config.h"
#include "model_io/transformers_config.h"
#include "models/assumptions.h"
#include "models/imagenet_classes.h"

namespace flatout::inline model_io {
namespace {

using nlohmann::json;

// By their ids, or by their names, after which transformers lists the synonyms.
bool are_imagenet_labels(const std::map<std::int64_t, std::string>& labels,
                         const std::vector<ClassLabel>& imagenet) {
  return labels.size() == imagenet.size() && std::ranges::all_of(labels, [&](const auto& entry) {
           const ClassLabel& known = imagenet.at(entry.first);
           return entry.second == known.id || entry.second.starts_with(known.name);
         });
}

}  // namespace

ModelConfig read_model_config(const std::filesystem::path& path, const std::string& source) {
  ModelConfig found;
  read_config_file(path, source, [&](const json& config) {
    if (config.contains("architecture")) {
      found = timm_config(config);
    } else if (config.contains("model_type")) {
      found = transformers_config(config);
    } else {
      reject("it is in the form of neither timm nor transformers");
    }
  });
  return found;
}

ConfigOrigin origin_of_config(const std::filesystem::path& path) {
  ConfigOrigin origin;
  try {
    read_config_file(path, "", [&](const json& config) {
      if (config.contains("pretrained_cfg")) {
        origin.timm_architecture = config.at("architecture").get<std::string>();
      } else if (config.contains("model_type")) {
        origin.is_transformers =
            config.contains("transformers_version") || config.contains("architectures");
      }
    });
  } catch (const InputError&) {
    return {};
  }
  return origin;
}

std::vector<ClassLabel> classes_of(const ModelConfig& config, std::int64_t outputs,
                                   const std::string& source, Observer& observer) {
  if (config.labels.empty()) return assumed_classes(outputs);
  std::vector<ClassLabel> classes = numbered_classes(outputs);
  const std::int64_t last = config.labels.rbegin()->first;
  if (last >= outputs || (last < outputs - 1 && !config.gaps_allowed)) {
    observer.warning(
        fmt::format("{} has {} outputs, but the labels in its config.json run from 0 to {}, so its "
                    "classes are numbered (--classes names them)",
                    source, outputs, last));
    return classes;
  }
  if (std::vector<ClassLabel> imagenet = imagenet_classes();
      outputs == std::ssize(imagenet) && are_imagenet_labels(config.labels, imagenet)) {
    return imagenet;
  }
  std::set<std::string> distinct;
  for (const auto& [output, name] : config.labels) classes[output].name = name;
  for (const ClassLabel& label : classes) distinct.insert(label.name);
  // Ids must differ, so where names repeat, the numbers stay.
  if (distinct.size() == classes.size()) {
    for (ClassLabel& label : classes) label.id = label.name;
  }
  return classes;
}

}  // namespace flatout::inline model_io

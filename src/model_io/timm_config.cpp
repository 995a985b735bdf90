#include "model_io/timm_config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "models/assumptions.h"
#include "models/metadata.h"

namespace flatout::inline model_io {
namespace {

using nlohmann::json;

constexpr std::size_t kLargestFile = 16 << 20;

// For each of timm's arguments, the values with which it builds the network that we have.
json harmless_values(const std::string& architecture) {
  const Family& family = *family_of(architecture);
  json values = json::parse(family.timm_arguments ? family.timm_arguments(architecture) : "{}");
  values.emplace("global_pool", json::array({"avg", "fast", "fastavg"}));
  values.emplace("features_only", json::array({false}));
  return values;
}

// A setting that is not known to be harmless is refused, since the tensors need not show it.
void check_settings(const json& config, const json& arguments) {
  // The tensors settle the first, and the second is honoured. The others act only in timm's own
  // training.
  const std::set<std::string> accepted{"num_classes",    "in_chans",        "drop_rate",
                                       "drop_path_rate", "drop_block_rate", "zero_init_last"};
  const json harmless = harmless_values(config.at("architecture").get<std::string>());
  std::set<std::string> refused;
  const auto check = [&](const std::string& key, const json& value, const json& allowed) {
    // timm leaves out an argument that is null.
    if (value.is_null() || std::find(allowed.begin(), allowed.end(), value) != allowed.end())
      return;
    refused.insert(key.substr(0, 60) + '=' + value.dump(-1, ' ', true).substr(0, 60));
  };
  for (const auto& [key, value] : arguments.get_ref<const json::object_t&>()) {
    if (!accepted.contains(key)) check(key, value, harmless.value(key, json::array()));
  }
  check("global_pool", config.value("global_pool", json()), harmless.at("global_pool"));
  const json& preprocessing = config.at("pretrained_cfg");
  check("label_offset", preprocessing.value("label_offset", json()), json::array({0}));
  check("custom_load", preprocessing.value("custom_load", json()), json::array({false}));
  check("hf_hub_filename", preprocessing.value("hf_hub_filename", json()),
        json::array({"model.safetensors", "pytorch_model.bin"}));
  if (refused.empty()) return;
  const std::vector<std::string> listed(
      refused.begin(),
      std::next(refused.begin(), std::min<std::ptrdiff_t>(std::ssize(refused), 8)));
  reject("it sets {}, which flatout does not implement", fmt::join(listed, ", "));
}

Preprocessing read_input(json preprocessing, const json& arguments) {
  if (const json channels = arguments.value("in_chans", json()); !channels.is_null()) {
    preprocessing.at("input_size").at(0) = channels;
  }
  Preprocessing input = read_preprocessing(preprocessing);
  for (const char* key : {"mean", "std"}) {
    const json& values = preprocessing.at(key);
    if (std::ssize(values) != input.channels &&
        std::count(values.begin(), values.end(), values.at(0)) != std::ssize(values)) {
      reject("its {} has {} values, but its input has {} channel", key, values.size(),
             input.channels);
    }
  }
  return input;
}

// A list, or a dictionary whose keys are the outputs' numbers as text.
std::map<std::int64_t, std::string> read_labels(const json& names) {
  std::map<std::int64_t, std::string> labels;
  for (const auto& entry : names.items()) {
    const std::string& key = entry.key();
    const json& name = entry.value();
    std::int64_t output = -1;
    const char* end = std::from_chars(key.data(), key.data() + key.size(), output).ptr;
    if (output < 0 || end != key.data() + key.size() ||
        !labels.emplace(output, name.is_number() ? name.dump() : name.get<std::string>()).second) {
      reject("its label_names has the key \"{}\", but each must be the number of one output",
             key.substr(0, 60));
    }
  }
  return labels;
}

}  // namespace

TimmConfig read_timm_config(const std::filesystem::path& path, const std::string& source) {
  TimmConfig found;
  found.spec = parse_description(read_file(path, kLargestFile), source, [&](const json& config) {
    if (!config.contains("architecture")) reject("it is not in timm's form");
    const ArchitecturePtr network = network_named(config.at("architecture"));
    json arguments = config.value("model_args", json());
    if (arguments.is_null()) arguments = json::object();
    check_settings(config, arguments);
    const json& preprocessing = config.at("pretrained_cfg");
    const json names = config.value("label_names", preprocessing.value("label_names", json()));
    found.labels = read_labels(names);
    found.gaps_allowed = names.is_object();
    return ModelSpec{network, read_input(preprocessing, arguments)};
  });
  return found;
}

std::optional<std::string> timm_architecture(const std::filesystem::path& path) {
  std::optional<std::string> name;
  try {
    parse_description(read_file(path, kLargestFile), "", [&](const json& config) {
      if (config.contains("pretrained_cfg")) name = config.at("architecture").get<std::string>();
      return ModelSpec();
    });
  } catch (const InputError&) {
    return std::nullopt;
  }
  return name;
}

std::vector<ClassLabel> classes_of(const TimmConfig& config, std::int64_t outputs,
                                   const std::string& source, Observer& observer) {
  if (config.labels.empty()) return assumed_classes(outputs);
  std::vector<ClassLabel> classes = numbered_classes(outputs);
  const std::int64_t last = config.labels.rbegin()->first;
  if (last >= outputs || (last < outputs - 1 && !config.gaps_allowed)) {
    observer.warning(
        fmt::format("{} has {} outputs, but the label_names in its config.json run from 0 to {}, "
                    "so its classes are numbered (--classes names them)",
                    source, outputs, last));
    return classes;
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

#include "models/metadata.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flatout/text.h"
#include "models/network_file.h"
#include "models/pixel_metadata.h"

namespace flatout::inline models {
namespace {

using nlohmann::json;

// A model has the lowest version that it can, so that older programs still read it.
constexpr int kVersion = 1;
constexpr int kQuantizedVersion = 2;
constexpr int kRuledVersion = 3;   // with a settled pixel rule, quantized or not
constexpr int kNewestVersion = 4;  // with several labels, or for clips
constexpr const char* kKey = "flatout";
constexpr int kDeepestNesting = 16;
constexpr int kLargestSide = 8192;
constexpr int kLargestGrid = 1024;

// Folder names are arbitrary bytes and must come back unchanged, but JSON holds only UTF-8.
json text_to_json(const std::string& text) {
  if (valid_utf8(text) == text) return text;
  return std::vector<std::uint8_t>(text.begin(), text.end());
}

std::string text_from_json(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  const auto bytes = value.get<std::vector<std::uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

// Reads numbers as double first, because converting one that is out of range is undefined.
double number(const json& value, double least, double most, const char* role) {
  const auto found = value.get<double>();
  if (!(found >= least && found <= most)) {
    reject("its {} is {}, but must be from {} to {}", role, found, least, most);
  }
  return found;
}

int side(const json& value) {
  return static_cast<int>(number(value, 1, kLargestSide, "image size"));
}

template <class Choice>
Choice choice(const json& value, const std::map<std::string, Choice>& choices, const char* role) {
  const auto found = choices.find(value.get<std::string>());
  if (found == choices.end()) reject("its {} {} is not supported", role, value.dump());
  return found->second;
}

const std::map<std::string, Variant::Pooling>& poolings() {
  using enum Variant::Pooling;
  static const std::map<std::string, Variant::Pooling> kNames{
      {"token", token}, {"mean", mean}, {"token_and_mean", token_and_mean}};
  return kNames;
}

json describe(const Variant& variant) {
  json described{{"antialias", variant.antialias}};
  for (const auto& [name, pooling] : poolings()) {
    if (pooling == variant.pooling) described["pooling"] = name;
  }
  if (variant.norm_epsilon) described["norm_epsilon"] = *variant.norm_epsilon;
  if (variant.grid) described["grid"] = {variant.grid->height, variant.grid->width};
  return described;
}

Variant read_variant(const json& stored) {
  Variant variant{.pooling = choice(stored.at("pooling"), poolings(), "pooling"),
                  .antialias = stored.at("antialias").get<bool>()};
  if (stored.contains("norm_epsilon"))
    variant.norm_epsilon =
        static_cast<float>(number(stored.at("norm_epsilon"), 1e-30, 1, "epsilon"));
  if (stored.contains("grid")) {
    const auto patches = [&](int axis) {
      return static_cast<std::int64_t>(
          number(stored.at("grid").at(axis), 1, kLargestGrid, "position grid"));
    };
    variant.grid = {patches(0), patches(1)};
  }
  return variant;
}

ArchitecturePtr described_network(const json& description) {
  const json& name = description.at("network");
  const ArchitecturePtr network =
      description.contains("network_file")
          ? parse_network(description.at("network_file").get<std::string>(),
                          name.get<std::string>(), "its network file")
          : network_named(name);
  return description.contains("variant") ? varied(*network, read_variant(description.at("variant")))
                                         : network;
}

std::vector<ClassLabel> read_classes(const json& description) {
  std::vector<ClassLabel> classes;
  const json& ids = description.at("class_ids");
  for (std::size_t index = 0; index < ids.size(); ++index) {
    classes.push_back(
        {text_from_json(ids.at(index)), text_from_json(description.at("class_names").at(index))});
  }
  if (classes.empty()) reject("it has no classes");
  return classes;
}

std::vector<float> read_thresholds(const json& description) {
  std::vector<float> thresholds;
  for (std::size_t index = 0;
       description.contains("thresholds") && index < description.at("class_ids").size(); ++index)
    thresholds.push_back(
        static_cast<float>(number(description.at("thresholds").at(index), 0, 1, "threshold")));
  return thresholds;
}

Quantization read_quantization(const json& description, const ForwardGraph& forward) {
  Quantization found{static_cast<int>(number(description.at("bits"), 4, 8, "number of bits")),
                     description.at("int8_layers").get<std::set<std::string>>()};
  for (const auto& [layer, grid] : description.at("grids").get_ref<const json::object_t&>()) {
    const auto output = forward.outputs.find(layer);
    if (output == forward.outputs.end() || output->second == forward.logits)
      reject("it rounds \"{}\", which is none of its inner layers", layer);
    found.grids[layer] = {static_cast<float>(number(grid.at(0), 1e-30, 1e30, "scale")),
                          static_cast<int>(number(grid.at(1), 0, 255, "zero point"))};
  }
  return found;
}

json describe_ends(const ModelSpec& spec) {
  const Preprocessing& preprocessing = spec.preprocessing;
  const bool squash = preprocessing.fit == Fit::squash;
  // Two flat lists rather than a list of pairs: the parser's depth check is slow on many objects.
  json ids = json::array();
  json names = json::array();
  for (const ClassLabel& label : spec.classes) {
    ids.push_back(text_to_json(label.id));
    names.push_back(text_to_json(label.name));
  }
  json ends{{"class_ids", ids},
            {"class_names", names},
            {"preprocessing",
             {{"input_size", {preprocessing.channels, preprocessing.height, preprocessing.width}},
              {"interpolation",
               preprocessing.interpolation == Interpolation::bicubic ? "bicubic" : "bilinear"},
              {"crop_mode", squash ? "squash" : "center"},
              {"crop_pct", squash ? 1 : preprocessing.crop_fraction},
              {"mean", preprocessing.mean},
              {"std", preprocessing.deviation}}}};
  if (preprocessing.fit == Fit::floored_crop) ends["preprocessing"]["crop_rounding"] = "down";
  add_pixel_rule(preprocessing.pixels, ends["preprocessing"]);
  if (spec.takes_clips()) ends["preprocessing"]["frames"] = preprocessing.frames;
  if (spec.is_multi_label()) ends["thresholds"] = spec.thresholds;
  return ends;
}

Preprocessing read_own_preprocessing(const json& stored) {
  Preprocessing preprocessing = read_preprocessing(stored);
  if (stored.contains("crop_rounding")) {
    preprocessing.fit =
        choice<Fit>(stored.at("crop_rounding"), {{"down", Fit::floored_crop}}, "crop rounding");
  }
  preprocessing.pixels = pixel_rule_in(stored);
  preprocessing.frames =
      static_cast<int>(number(stored.value("frames", json(1)), 1, kMostFrames, "number of frames"));
  return preprocessing;
}

ModelSpec parse_description(const std::string& text, const std::string& source,
                            const std::function<ModelSpec(const json&)>& read) {
  ModelSpec spec;
  read_json(text, source, "use a model saved by this version of flatout",
            [&](const json& description) { spec = read(description); });
  return spec;
}

}  // namespace

void read_json(const std::string& text, const std::string& source, const char* remedy,
               const std::function<void(const json&)>& read) {
  const auto limit_depth = [](int depth, json::parse_event_t /*event*/, json& /*parsed*/) {
    if (depth > kDeepestNesting) reject("it nests more than {} deep", kDeepestNesting);
    return true;
  };
  try {
    read(json::parse(text, limit_depth));
  } catch (const json::exception& error) {
    reject("{}: its description is damaged ({}); {}", source, error.what(), remedy);
  } catch (const InputError& error) {
    reject("{}: {}; {}", source, error.what(), remedy);
  }
}

ArchitecturePtr network_named(const json& name) {
  ArchitecturePtr network = find_built_in(name.get<std::string>());
  if (network == nullptr)
    reject("its network {} is none that `flatout models` lists", name.dump().substr(0, 80));
  return network;
}

Preprocessing read_preprocessing(const json& preprocessing) {
  Preprocessing result;
  const json& size = preprocessing.at("input_size");
  result.channels = static_cast<int>(number(size.at(0), 1, 3, "number of channels"));
  result.height = side(size.at(1));
  result.width = side(size.at(2));
  result.interpolation = choice<Interpolation>(
      preprocessing.at("interpolation"),
      {{"bilinear", Interpolation::bilinear}, {"bicubic", Interpolation::bicubic}},
      "interpolation");
  result.fit = choice<Fit>(preprocessing.value("crop_mode", json("center")),
                           {{"center", Fit::center_crop}, {"squash", Fit::squash}}, "crop mode");
  result.crop_fraction = number(preprocessing.at("crop_pct"), 0.25, 1, "crop fraction");
  if (result.channels == 2) reject("it takes 2 channels, but images have 1 or 3");
  if (result.fit == Fit::squash && result.crop_fraction != 1) {
    reject("it crops after squashing, which is not supported");
  }
  for (int c = 0; c < result.channels; ++c) {
    result.mean.push_back(
        static_cast<float>(number(preprocessing.at("mean").at(c), -1e3, 1e3, "mean")));
    result.deviation.push_back(
        static_cast<float>(number(preprocessing.at("std").at(c), 1e-9, 1e3, "std")));
  }
  return result;
}

Metadata to_metadata(const ModelSpec& spec) {
  json description = describe_ends(spec);
  description["network"] = spec.network->name;
  const Quantization& quantization = spec.quantization;
  description["version"] = quantization.bits != 0 ? kQuantizedVersion : kVersion;
  if (spec.preprocessing.pixels.is_settled()) description["version"] = kRuledVersion;
  if (spec.takes_clips() || spec.is_multi_label()) description["version"] = kNewestVersion;
  if (spec.takes_clips()) description["time_head"] = time_head_name(spec.time_head);
  if (quantization.bits != 0) {
    json grids = json::object();
    for (const auto& [layer, grid] : quantization.grids) grids[layer] = {grid.scale, grid.zero};
    description["quantization"] = {
        {"bits", quantization.bits}, {"int8_layers", quantization.int8_layers}, {"grids", grids}};
  }
  if (spec.network->variant != Variant()) description["variant"] = describe(spec.network->variant);
  if (!spec.network->text.empty()) description["network_file"] = spec.network->text;
  return {{"format", "pt"}, {kKey, description.dump()}};
}

bool is_our_metadata(const Metadata& metadata) { return metadata.contains(kKey); }

void refuse_if_newer(const Metadata& metadata, const std::string& source) {
  double version = 0;
  try {
    parse_description(is_our_metadata(metadata) ? metadata.at(kKey) : "", source,
                      [&](const json& description) {
                        version = description.at("version").get<double>();
                        return ModelSpec();
                      });
  } catch (const InputError&) {
    return;
  }
  if (version > kNewestVersion) from_metadata(metadata, source);
}

ModelSpec from_metadata(const Metadata& metadata, const std::string& source) {
  return parse_description(metadata.at(kKey), source, [](const json& description) {
    const auto version = description.at("version").get<double>();
    if (version != kVersion && version != kQuantizedVersion && version != kRuledVersion &&
        version != kNewestVersion) {
      reject(
          "it has model format version {}, but this flatout reads up to version {}; upgrade "
          "flatout",
          version, kNewestVersion);
    }
    ModelSpec spec{described_network(description),
                   read_own_preprocessing(description.at("preprocessing")),
                   read_classes(description),
                   {},
                   read_thresholds(description)};
    if (spec.takes_clips())
      spec.time_head = time_head_named(description.at("time_head").get<std::string>());
    spec.parameters();  // so that layers which do not fit are blamed on this file
    if (version == kQuantizedVersion || description.contains("quantization"))
      spec.quantization =
          read_quantization(description.at("quantization"), spec.forward(1, Mode::inference));
    return spec;
  });
}

Metadata to_onnx_metadata(const ModelSpec& spec) {
  json ends = describe_ends(spec);
  ends["preprocessing"] = nest_if_ruled(ends["preprocessing"]);
  Metadata metadata;
  for (const auto& [key, value] : ends.items()) metadata[key] = value.dump();
  return metadata;
}

std::optional<ModelSpec> from_onnx_metadata(const Metadata& metadata) {
  std::string text;
  for (const char* key : {"class_ids", "class_names", "preprocessing"}) {
    if (!metadata.contains(key)) return std::nullopt;
    text += fmt::format("{}\"{}\":{}", text.empty() ? '{' : ',', key, metadata.at(key));
  }
  if (metadata.contains("thresholds")) text += ",\"thresholds\":" + metadata.at("thresholds");
  return parse_description(text + '}', "its metadata", [](const json& ends) {
    return ModelSpec{nullptr,
                     read_own_preprocessing(unnested(ends.at("preprocessing"))),
                     read_classes(ends),
                     {},
                     read_thresholds(ends)};
  });
}

}  // namespace flatout::inline models

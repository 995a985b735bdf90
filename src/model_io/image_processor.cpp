#include "model_io/image_processor.h"

#include <cmath>

#include "base/error.h"
#include "model_io/config_keys.h"
#include "models/metadata.h"

namespace flatout::inline model_io {
namespace {

using nlohmann::json;

// What each of transformers' processors does where its file is silent.
constexpr const char* kDefaults = R"({
  "ViT": {"resample": 2, "size": 224, "default_to_square": true, "do_center_crop": false,
          "image_mean": 0.5, "image_std": 0.5},
  "Bit": {"resample": 3, "size": 224, "default_to_square": false, "do_center_crop": true,
          "crop_size": 224, "image_mean": [0.48145466, 0.4578275, 0.40821073],
          "image_std": [0.26862954, 0.26130258, 0.27577711]},
  "ConvNext": {"resample": 3, "size": 384, "default_to_square": false, "do_center_crop": false,
               "crop_pct": 0.875, "image_mean": 0.5, "image_std": 0.5}})";

constexpr int kPillowBilinear = 2;
constexpr int kPillowBicubic = 3;

std::string processor_of(const json& file, const std::string& model_type) {
  const std::string name =
      file.value("image_processor_type", file.value("feature_extractor_type", ""));
  if (name.empty())
    return model_type == "vit" ? "ViT" : model_type == "dinov2" ? "Bit" : "ConvNext";
  for (std::string known : {"ViT", "Bit", "ConvNext"}) {
    if (name.starts_with(known + "ImageProcessor") || name == known + "FeatureExtractor")
      return known;
  }
  reject("its processor is {}, but flatout has only those of ViT, Bit and ConvNext",
         name.substr(0, 60));
}

void check_settings(const json& settings, const std::string& processor) {
  std::set<std::string> harmless{"image_processor_type",
                                 "feature_extractor_type",
                                 "processor_class",
                                 "data_format",
                                 "input_data_format",
                                 "device",
                                 "return_tensors",
                                 "disable_grouping",
                                 "do_convert_rgb",
                                 "do_normalize",
                                 "image_mean",
                                 "image_std",
                                 "size",
                                 "crop_size",
                                 "default_to_square"};
  harmless.insert(processor == "ConvNext" ? "crop_pct" : "do_center_crop");
  json allowed = json::parse(R"({"do_resize": [true], "do_rescale": [true], "do_pad": [false],
    "do_center_crop": [false], "use_square_size": [false]})");
  allowed["rescale_factor"] = json::array({1.0 / 255});
  allowed["resample"] = json::array({kPillowBilinear, kPillowBicubic});
  RefusedSettings refused;
  refused.check_all(settings, allowed, harmless);
  refused.reject_if_any();
}

struct Geometry {
  ImageSize size;
  std::optional<double> crop_fraction;  // unset: the image is squashed
};

// With which floor(crop / fraction) is the short side, however the division rounds.
double fraction_for(int crop, int short_side) {
  const double fraction = static_cast<double>(crop) / short_side;
  return std::floor(crop / fraction) < short_side ? std::nextafter(fraction, 0.0) : fraction;
}

Geometry geometry_of(const json& settings, const std::string& processor) {
  json size = settings.at("size");
  if (size.is_number() && !settings.at("default_to_square").get<bool>())
    size = json::object({{"shortest_edge", size}});
  if (size.is_object()) size = with_defaults(size, json::object());
  const bool keeps_shape = size.contains("shortest_edge");
  const ImageSize resized = read_size(keeps_shape ? size.at("shortest_edge") : size);
  const bool crops = settings.at("do_center_crop").get<bool>();
  const ImageSize crop = crops ? read_size(settings.at("crop_size")) : resized;
  if (!keeps_shape && crop == resized) return {resized};
  if (keeps_shape && size.size() == 1 && processor == "ConvNext") {
    constexpr int kSquashesFrom = 384;
    if (resized.height >= kSquashesFrom) return {resized};
    return {resized, settings.at("crop_pct").get<double>()};
  }
  if (keeps_shape && size.size() == 1 && crops && crop.height == crop.width)
    return {crop, fraction_for(crop.height, resized.height)};
  reject("it sets size={} with {}, which flatout does not implement", size.dump().substr(0, 60),
         crops ? fmt::format("a crop_size of {}x{}", crop.height, crop.width) : "no crop");
}

json for_each_channel(const json& values) {
  return values.is_number() ? json::array({values, values, values}) : values;
}

Preprocessing input_of(const json& settings, const Geometry& geometry) {
  const bool normalises = settings.value("do_normalize", true);
  // In timm's keys, whose reader checks the values.
  Preprocessing input = read_preprocessing(
      {{"input_size", {3, geometry.size.height, geometry.size.width}},
       {"interpolation", settings.at("resample") == kPillowBicubic ? "bicubic" : "bilinear"},
       {"crop_pct", geometry.crop_fraction.value_or(1)},
       {"mean", for_each_channel(normalises ? settings.at("image_mean") : json(0))},
       {"std", for_each_channel(normalises ? settings.at("image_std") : json(1))}});
  input.fit = geometry.crop_fraction ? Fit::floored_crop : Fit::squash;
  return input;
}

}  // namespace

Preprocessing read_image_processor(const std::filesystem::path& path, const std::string& source,
                                   const std::string& model_type) {
  Preprocessing input;
  read_config_file(path, source, [&](const json& file) {
    const std::string processor = processor_of(with_defaults(file, json::object()), model_type);
    const json settings = with_defaults(file, json::parse(kDefaults).at(processor));
    check_settings(settings, processor);
    input = input_of(settings, geometry_of(settings, processor));
  });
  return input;
}

}  // namespace flatout::inline model_io

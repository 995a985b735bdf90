#include "model_io/network_match.h"

#include <cmath>

#include "base/error.h"
#include "model_io/transformers_names.h"

namespace flatout::inline model_io {
namespace {

// For a head that is missing or makes no sense.
constexpr std::int64_t kUsualClasses = 1000;

// Null unless it has values and that many dimensions or more.
const Shape* shape_of(const Weights& weights, const std::string& name, std::size_t dimensions) {
  const auto found = weights.find(name);
  const bool usable = found != weights.end() && !found->second.values.empty() &&
                      found->second.shape.size() >= dimensions;
  return usable ? &found->second.shape : nullptr;
}

// The table gives only the number of patches. It is taken as square unless described otherwise.
std::optional<Grid> grid_of_table(const Architecture& network, const Weights& weights,
                                  const ModelHints& hints) {
  constexpr std::int64_t kLargestSide = 512;
  const Shape* table = shape_of(weights, TokensLayer::kPositions, 3);
  if (table == nullptr) return network.variant.grid;
  const std::int64_t patches = (*table)[1] - 1;
  const std::int64_t side = std::llround(std::sqrt(static_cast<double>(patches)));
  std::vector<std::optional<Grid>> candidates{network.variant.grid};
  if (side >= 1 && side <= kLargestSide) candidates.emplace_back(Grid{side, side});
  if (!hints.img_size.empty())
    candidates.push_back(patch_grid(network, parse_image_size(hints.img_size)));
  for (const std::optional<Grid>& grid : candidates) {
    if (grid && grid->height * grid->width == patches) return grid;
  }
  return std::nullopt;
}

void vary_transformer(ModelSpec& spec, const std::function<void(Variant&)>& change) {
  if (spec.network->size_step == 1) return;
  Variant variant = spec.network->variant;
  change(variant);
  spec.network = varied(*spec.network, variant);
}

NetworkMatch match_undescribed(ModelSpec spec, const Weights& weights, const ModelHints& hints) {
  vary_transformer(spec, [&](Variant& variant) {
    if (weights.contains("fc_norm.weight")) variant.pooling = Variant::Pooling::mean;
  });
  return match_network(std::move(spec), weights, hints);
}

// Such as tf_efficientnet_b0 for efficientnet_b0.
std::string lookalike_of(const Architecture& network, const Weights& weights,
                         const ModelHints& hints) {
  for (const Architecture& other : family_of(network.name)->presets) {
    if (other.name != network.name &&
        misfit(match_preset(find_built_in(other.name), weights, hints), weights) == 0)
      return other.name;
  }
  return "";
}

[[noreturn]] void refuse_strangers(const Weights& weights, const std::string& source) {
  reject("{} holds none of the built-in networks for photos (its first tensor is {}); {}", source,
         weights.begin()->first,
         has_transformers_names(weights)
             ? "it looks like a model of transformers, so put its config.json beside it"
             : "export the model to ONNX, or to train from it, give its network file to --model "
               "and these weights to --pretrained");
}

NetworkMatch best_match(const Weights& weights, const ModelHints& hints,
                        const std::string& source) {
  const ModelSpec* expected = hints.expected;
  NetworkMatch best;
  double least = 2;
  if (expected != nullptr) {
    const Architecture& network = *expected->network;
    best = match_undescribed(
        {expected->network, network.photo_preprocessing.value_or(expected->preprocessing)}, weights,
        hints);
    least = misfit(best, weights);
  }
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (!network->photo_preprocessing || least == 0) continue;
    NetworkMatch match = match_preset(network, weights, hints);
    const double share = misfit(match, weights);
    // What the user has named gives way only to a perfect fit.
    if (share >= least || (expected != nullptr && share > 0)) continue;
    best = std::move(match);
    least = share;
    if (share == 0) best.lookalike = lookalike_of(*network, weights, hints);
  }
  if (expected == nullptr && least > 0.5 && !weights.empty()) refuse_strangers(weights, source);
  return best;
}

}  // namespace

std::optional<Grid> patch_grid(const Architecture& network, ImageSize size) {
  const int patch = network.size_step;
  if (patch == 1 || size.height < patch || size.width < patch) return std::nullopt;
  return Grid{size.height / patch, size.width / patch};
}

NetworkMatch match_network(ModelSpec spec, const Weights& weights, const ModelHints& hints) {
  vary_transformer(
      spec, [&](Variant& variant) { variant.grid = grid_of_table(*spec.network, weights, hints); });
  spec.classes.resize(spec.network->classes.value_or(kUsualClasses));
  ForeignHead head = find_head(spec, weights);
  const Shape* scores = shape_of(weights, head.stored_layer + ".weight", 2);
  if (head.is_usable() && scores != nullptr && (*scores)[0] <= kMostClasses) {
    spec.classes.resize(spec.network->classes.value_or((*scores)[0]));
    const Shape* token = shape_of(weights, TokensLayer::kClassToken, 3);
    vary_transformer(spec, [&](Variant& variant) {
      const bool reads_two = token != nullptr && (*scores)[1] == 2 * token->back();
      if (reads_two && variant.pooling == Variant::Pooling::token)
        variant.pooling = Variant::Pooling::token_and_mean;
    });
  }
  spec.classes = numbered_classes(std::ssize(spec.classes));
  return {std::move(spec), std::move(head)};
}

NetworkMatch match_preset(const ArchitecturePtr& network, const Weights& weights,
                          const ModelHints& hints) {
  return match_undescribed({network, *network->photo_preprocessing}, weights, hints);
}

double misfit(const NetworkMatch& match, const Weights& weights) {
  const ForeignHead& head = match.head;
  const std::size_t wrong =
      head.kind == ForeignHead::Kind::in_place
          ? mismatches(match.spec, weights).size()
          : mismatches(match.spec, weights, {head.layer}).size() - head.tensors.size();
  return static_cast<double>(wrong) /
         static_cast<double>(match.spec.parameters().size() + weights.size());
}

NetworkMatch guess_network(const Weights& weights, const ModelHints& hints,
                           const std::string& source) {
  NetworkMatch best = best_match(weights, hints, source);
  const Architecture& network = *best.spec.network;
  const std::optional<Grid> grid = network.variant.grid;
  const Shape* table = shape_of(weights, TokensLayer::kPositions, 3);
  if (network.size_step > 1 && table != nullptr && !grid) {
    reject(
        "{} has positions for {} patches, which do not make a square; give the size that it was "
        "trained at, as --img-size HEIGHTxWIDTH",
        source, (*table)[1] - 1);
  }
  // A classifier was trained at its table's size. DINOv2's bare backbones were not.
  if (grid && best.head.kind != ForeignHead::Kind::absent) {
    best.spec.preprocessing.height = static_cast<int>(grid->height) * network.size_step;
    best.spec.preprocessing.width = static_cast<int>(grid->width) * network.size_step;
  }
  return best;
}

}  // namespace flatout::inline model_io

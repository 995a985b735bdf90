#include "models/assumptions.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "models/imagenet_classes.h"

namespace flatout::inline models {
namespace {

constexpr std::int64_t kImageNetClasses = 1000;

HostTensor opposed_halves(const HostTensor& row) {
  HostTensor rows{row.shape};
  rows.shape[0] = 2;
  for (const float factor : {-0.5F, 0.5F}) {
    for (const float value : row.values) rows.values.push_back(factor * value);
  }
  return rows;
}

std::string assumed_network(const Architecture& network) {
  std::string name = "the network " + network.name;
  if (!network.variant.grid) return name;
  using enum Variant::Pooling;
  const Variant::Pooling pooling = network.variant.pooling;
  return fmt::format("{} with its head on {}", name,
                     pooling == token  ? "the class token"
                     : pooling == mean ? "the mean patch token"
                                       : "the class token and the mean patch token");
}

}  // namespace

std::vector<ClassLabel> assumed_classes(std::int64_t outputs) {
  return outputs == kImageNetClasses ? imagenet_classes() : numbered_classes(outputs);
}

std::string assumed_input(const Preprocessing& input, const PreprocessingOptions& flags) {
  std::vector<std::string> guesses;
  if (flags.mean.empty()) {
    guesses.push_back(fmt::format("mean {:.3} (--mean)", fmt::join(input.mean, ",")));
  }
  if (flags.std.empty()) {
    guesses.push_back(fmt::format("deviation {:.3} (--std)", fmt::join(input.deviation, ",")));
  }
  if (!flags.crop_pct) {
    guesses.push_back(input.fit == Fit::squash ? "no crop (--crop-pct)"
                                               : fmt::format("a centre crop of {:.3} (--crop-pct)",
                                                             input.crop_fraction));
  }
  guesses.push_back(
      fmt::format("{}that it was made for {}x{} pixels with {} resizing",
                  guesses.empty() ? "" : "and ", input.height, input.width,
                  input.interpolation == Interpolation::bicubic ? "bicubic" : "bilinear"));
  return fmt::format("{}", fmt::join(guesses, ", "));
}

void warn_of_assumptions(const std::string& source, const ModelSpec& spec,
                         const PreprocessingOptions& flags, Observer& observer) {
  std::vector<std::string> guesses;
  if (spec.network) guesses.push_back(assumed_network(*spec.network));
  if (!spec.classes.empty()) {
    guesses.push_back(
        fmt::format("{} classes (--classes)",
                    std::ssize(spec.classes) == kImageNetClasses ? "ImageNet's" : "numbered"));
  }
  guesses.push_back(assumed_input(spec.preprocessing, flags));
  observer.warning(fmt::format("{} does not describe itself, so this is assumed: {}", source,
                               fmt::join(guesses, ", ")));
}

void split_lone_score(Model& model, const std::string& source, Observer& observer) {
  if (model.spec.classes.size() != 1 || model.spec.is_multi_label()) return;
  const Network layers = model.spec.layers();
  const auto head = std::find_if_not(layers.rbegin(), layers.rend(), [](const Layer& layer) {
    return layer.kind.facts().keeps_sign;
  });
  if (head == layers.rend() || !head->per_class) {
    reject(
        "{} gives one score, which flatout can read as two classes only if a linear layer or a "
        "convolution makes it; give the network a head with two outputs",
        source);
  }
  for (const Layer& layer : layers) {
    if (!layer.per_class) continue;
    for (const char* part : {".weight", ".bias"}) {
      const auto tensor = model.weights.find(layer.name + part);
      if (tensor != model.weights.end()) tensor->second = opposed_halves(tensor->second);
    }
  }
  const ClassLabel positive = model.spec.classes[0];
  model.spec.classes = {{"not " + positive.id, "not " + positive.name}, positive};
  if (positive.id == "0") model.spec.classes = numbered_classes(2);
  check_weights(model, source);
  observer.note(source +
                " has one output, whose sigmoid is taken as the probability of the second of two "
                "classes");
}

}  // namespace flatout::inline models

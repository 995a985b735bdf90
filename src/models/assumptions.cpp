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

}  // namespace

std::vector<ClassLabel> assumed_classes(std::int64_t outputs) {
  return outputs == kImageNetClasses ? imagenet_classes() : numbered_classes(outputs);
}

void warn_of_assumptions(const std::string& source, const ModelSpec& spec,
                         const PreprocessingOptions& flags, Observer& observer) {
  const Preprocessing& input = spec.preprocessing;
  std::vector<std::string> guesses;
  if (spec.network) guesses.push_back("the network " + spec.network->name);
  guesses.push_back(
      fmt::format("{} classes (--classes)",
                  std::ssize(spec.classes) == kImageNetClasses ? "ImageNet's" : "numbered"));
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
  observer.warning(fmt::format(
      "{} does not describe itself, so this is assumed: {}, and that it was made for {}x{} pixels "
      "with {} resizing",
      source, fmt::join(guesses, ", "), input.height, input.width,
      input.interpolation == Interpolation::bicubic ? "bicubic" : "bilinear"));
}

void split_lone_score(Model& model, const std::string& source, Observer& observer) {
  if (model.spec.classes.size() != 1) return;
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

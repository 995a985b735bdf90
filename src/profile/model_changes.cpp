#include "profile/model_changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flatout/error.h"
#include "models/built_in.h"

namespace flatout::inline profile {
namespace {

double flops_of(const ModelSpec& spec) {
  const Graph graph = spec.forward(1, Mode::inference).graph;
  double flops = 0;
  for (const Node& node : graph.nodes) flops += node.op->flops(graph.signature(node).inputs);
  return flops;
}

std::string flag_of(ImageSize size) {
  return size.height == size.width ? std::to_string(size.height)
                                   : fmt::format("{}x{}", size.height, size.width);
}

Remedy freezing() {
  return {
      {.flags = {"--freeze", "backbone"}},
      "With a frozen backbone only the head learns, and there is no backward pass through the rest",
      {},
      {[](TrainOptions& options) { options.freeze = "backbone"; }}};
}

// About half of the pixels.
std::optional<Remedy> smaller_size(const ModelInUse& model) {
  constexpr int kLeastSide = 64;
  const Architecture& network = *model.spec.network;
  const int step = network.size_step > 1 ? network.size_step : 16;
  const auto side = [&](int whole) {
    return step * static_cast<int>(std::lround(whole / std::sqrt(2) / step));
  };
  const ImageSize size{side(model.spec.input_size().height), side(model.spec.input_size().width)};
  if (network.size || std::min(size.height, size.width) < std::max(kLeastSide, network.least_size))
    return std::nullopt;
  Remedy remedy{.effect = fmt::format("Images of {}x{} take less arithmetic, and show less detail",
                                      size.height, size.width)};
  remedy.set_size(flag_of(size), model.grows);
  return remedy;
}

// The larger of two well-tried ones that at least halves the arithmetic.
std::optional<Remedy> smaller_network(const ModelInUse& model) {
  constexpr int kLeastSide = 64;
  const ImageSize size = model.spec.input_size();
  if (std::min(size.height, size.width) < kLeastSide || model.spec.preprocessing.channels != 3)
    return std::nullopt;
  for (const char* name : {"resnet18", "mobilenetv3_small_100"}) {
    const double share =
        flops_of({find_built_in(name), model.spec.preprocessing, model.spec.classes}) /
        flops_of(model.spec);
    if (share > 0.5) continue;
    Remedy remedy{
        {.flags = {"--model", name}},
        fmt::format("{} takes {:.0f}% of this network's arithmetic", name, std::ceil(100 * share))};
    remedy.advice.flags.emplace_back(model.is_pretrained ? "--pretrained" : "--no-pretrained");
    remedy.set_size(flag_of(size), model.grows);
    remedy.settings.emplace_back([name, pretrained = model.is_pretrained](TrainOptions& options) {
      options.model = name;
      options.pretrained = pretrained ? "yes" : "no";
    });
    return remedy;
  }
  return std::nullopt;
}

// A named model is trained by steps, unless the effort is named too.
void keep_stages(const TrainOptions& asked, Remedy& remedy) {
  if (!asked.effort.empty()) return;
  remedy.advice.flags.insert(remedy.advice.flags.end(), {"--effort", "normal"});
  remedy.settings.emplace_back([](TrainOptions& options) { options.effort = "normal"; });
}

}  // namespace

std::optional<Remedy> certain_stages_alone(Course course) {
  if (std::erase_if(course, [](const Leg& leg) { return !leg.is_certain; }) == 0)
    return std::nullopt;
  return Remedy{
      .advice = {.flags = {"--effort", "quick"}, .changes_training = true, .changes_model = true},
      .effect = "The run leaves out the stages that only make the model better",
      .settings = {[](TrainOptions& options) { options.effort = "quick"; }},
      .measured = course};
}

std::vector<Remedy> find_model_changes(const TrainOptions& options, const ModelInUse& model,
                                       const CourseTimer& time) {
  std::vector<Remedy> found;
  const auto offer = [&](std::optional<Remedy> remedy, bool stand_in) {
    if (!remedy) return;
    remedy->advice.changes_training = remedy->advice.changes_model = true;
    try {
      remedy->measured = time(remedy->applied_to(options), stand_in);
      found.push_back(std::move(*remedy));
    } catch (const InputError&) {
      // The run's other flags rule it out, as those do that name layers.
    }
  };

  if (model.is_pretrained && !model.works_in_stages && options.freeze.empty())
    offer(freezing(), false);
  offer(smaller_size(model), false);
  std::optional<Remedy> network = smaller_network(model);
  if (network && model.works_in_stages) keep_stages(options, *network);
  offer(network, true);
  return found;
}

}  // namespace flatout::inline profile

#include "model_io/foreign_head.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/error.h"
#include "models/renaming.h"

namespace flatout::inline model_io {
namespace {

using Kind = ForeignHead::Kind;

// The last layer that follows the classes. An imported graph may have none.
Layer head_layer(const ModelSpec& spec) {
  const Network layers = spec.layers();
  const auto last = std::find_if(layers.rbegin(), layers.rend(),
                                 [](const Layer& layer) { return layer.per_class; });
  return last == layers.rend() ? layers.back() : *last;
}

std::string parent_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

// The layer, if the tensors are those of one linear layer that has at most one other before it.
std::string lone_linear_layer(const std::vector<std::string>& tensors,
                              const std::set<std::string>& places) {
  std::string layer = parent_of(tensors[0]);
  const bool early = layer.ends_with(".0") || layer.ends_with(".1");
  const bool placed = places.contains(layer) || (early && places.contains(parent_of(layer)));
  if (!placed || tensors != std::vector{layer + ".bias", layer + ".weight"}) layer.clear();
  return layer;
}

std::string in_words(const std::vector<std::string>& tensors) {
  constexpr std::size_t kMostListed = 6;
  return fmt::format(
      "{}{}", fmt::join(std::span(tensors).first(std::min(tensors.size(), kMostListed)), ", "),
      tensors.size() > kMostListed ? ", ..." : "");
}

void move_into_place(Weights& weights, const ForeignHead& head) {
  rename_tensors(weights, [&](const std::string& name) {
    const bool moves = std::ranges::count(head.tensors, name) > 0;
    return moves ? head.layer + name.substr(head.stored_layer.size()) : name;
  });
}

[[noreturn]] void refuse_for_want_of_a_head(const ForeignHead& head, const std::string& source) {
  if (head.kind == Kind::absent) {
    reject(
        "{} has no head, so it gives features but no classes; train one first, by giving this "
        "model to `flatout train DATA --model`",
        source);
  }
  reject(
      "{} has a head of its own making ({}), and its tensors do not say what lies between its "
      "layers; export the model to ONNX, or train a new head by giving it to `flatout train DATA "
      "--model`",
      source, in_words(head.tensors));
}

}  // namespace

ForeignHead find_head(const ModelSpec& spec, const Weights& weights) {
  const Layer layer = head_layer(spec);
  ForeignHead head{.layer = layer.name, .stored_layer = layer.name};
  // A network file has put it there, so other heads belong to the file's base.
  if (layer.added) return head;
  std::set<std::string> body;
  for (const Parameter& parameter : spec.parameters()) {
    if (parameter.layer != layer.name) body.insert(parameter.name);
  }
  const std::set<std::string> places{layer.name, "fc", "head", "classifier"};
  for (const auto& entry : weights) {
    const auto holds_it = [&](const std::string& place) {
      return entry.first.starts_with(place + '.');
    };
    if (!body.contains(entry.first) && std::ranges::any_of(places, holds_it))
      head.tensors.push_back(entry.first);
  }
  const auto is_own = [&](const std::string& name) { return parent_of(name) == layer.name; };
  if (head.tensors.empty()) {
    head.kind = Kind::absent;
  } else if (!std::ranges::all_of(head.tensors, is_own)) {
    head.stored_layer = lone_linear_layer(head.tensors, places);
    head.kind = head.stored_layer.empty() ? Kind::unknown : Kind::moved;
  }
  return head;
}

void settle_head(Model& model, const ForeignHead& head, bool optional, const std::string& source,
                 Observer& observer) {
  if (head.is_usable()) {
    if (head.kind == Kind::moved) move_into_place(model.weights, head);
    check_weights(model, source);
    if (head.kind == Kind::in_place) return;
    observer.warning(
        fmt::format("{} has its head in {}; any layer without weights beside it is assumed to be "
                    "dropout, which does nothing in prediction",
                    source, head.stored_layer));
    return;
  }
  for (const std::string& name : head.tensors) model.weights.erase(name);
  check_weights(model, source, {head.layer});
  if (!optional) refuse_for_want_of_a_head(head, source);
  if (head.kind == Kind::unknown)
    observer.note(fmt::format("Leaving out the head of {} ({})", source, in_words(head.tensors)));
}

bool lacks_head(const Model& model) {
  const Layer layer = head_layer(model.spec);
  return layer.per_class && !model.weights.contains(layer.name + ".weight");
}

}  // namespace flatout::inline model_io

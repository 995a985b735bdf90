#include <fmt/core.h>

#include <array>

#include "graph/graph.h"

namespace flatout::inline graph {
namespace {

std::string reference_to(const Graph& graph, ValueId id) {
  if (id == kNoValue) return "_";
  const Value& value = graph.values[id];
  const bool named = value.storage == Storage::state || value.storage == Storage::input;
  return named ? value.name : fmt::format("%{}", id);
}

std::string list_of(const Graph& graph, const std::vector<ValueId>& ids, bool with_types) {
  std::string text;
  for (const ValueId id : ids) {
    if (!text.empty()) text += ", ";
    text += reference_to(graph, id);
    if (with_types) text += ": " + to_string(graph.type(id));
  }
  return text;
}

}  // namespace

std::string to_string(const Graph& graph) {
  constexpr std::array<const char*, kPhaseCount> kPhaseNames{"prepare", "compute", "accumulate",
                                                             "update"};
  std::string text;
  std::optional<Phase> phase;
  for (const Node& node : graph.nodes) {
    if (node.phase != phase)
      text += fmt::format("{}:\n", kPhaseNames[static_cast<int>(node.phase)]);
    phase = node.phase;
    const std::string attributes = node.op->attributes();
    text +=
        fmt::format("  {}{}{} \"{}\"({}){}{}\n", list_of(graph, node.outputs, true),
                    node.outputs.empty() ? "" : " = ", node.op->name(), node.name,
                    list_of(graph, node.inputs, false), attributes.empty() ? "" : " ", attributes);
  }
  return text;
}

}  // namespace flatout::inline graph

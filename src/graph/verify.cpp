#include "base/error.h"
#include "graph/graph.h"

namespace flatout::inline graph {
namespace {

[[noreturn]] void refuse(const Node& node, const std::string& problem) {
  fail("invalid graph: {} \"{}\" {}", node.op->name(), node.name, problem);
}

void verify_inputs(const Graph& graph, const Node& node, const std::vector<bool>& written) {
  for (int position = 0; position < static_cast<int>(node.inputs.size()); ++position) {
    const ValueId id = node.inputs[position];
    if (id == kNoValue) continue;
    if (id < 0 || id >= static_cast<ValueId>(written.size())) {
      refuse(node, "reads an unknown value");
    }
    const Value& value = graph.values[id];
    if (!written[id]) refuse(node, fmt::format("reads \"{}\" before it is written", value.name));
    if (node.phase == Phase::prepare && value.storage == Storage::input) {
      refuse(node, fmt::format("reads the input \"{}\" while preparing", value.name));
    }
    const bool may_change = value.storage == Storage::state && node.phase > Phase::compute;
    if (node.op->writes(position) && !may_change) {
      refuse(node,
             fmt::format("changes \"{}\", but only the update may, and only state", value.name));
    }
  }
}

void verify_outputs(const Graph& graph, const Node& node, std::vector<bool>& written) {
  const std::vector<TensorType> types = graph.signature(node).outputs;
  if (types.size() != node.outputs.size()) {
    refuse(node, fmt::format("lists {} outputs, but makes {}", node.outputs.size(), types.size()));
  }
  for (std::size_t position = 0; position < types.size(); ++position) {
    const Value& value = graph.values.at(node.outputs[position]);
    if (value.type != types[position]) {
      refuse(node, fmt::format("makes {}, but \"{}\" is {}", to_string(types[position]), value.name,
                               to_string(value.type)));
    }
    if (written[node.outputs[position]]) {
      refuse(node, fmt::format("writes \"{}\" a second time", value.name));
    }
    written[node.outputs[position]] = true;
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> written;
  for (const Value& value : graph.values) {
    written.push_back(value.storage == Storage::input || value.storage == Storage::state);
  }
  Phase phase = Phase::prepare;
  for (const Node& node : graph.nodes) {
    if (node.phase < phase) refuse(node, "stands after a later phase");
    phase = node.phase;
    verify_inputs(graph, node, written);
    verify_outputs(graph, node, written);
  }
  for (std::size_t id = 0; id < written.size(); ++id) {
    if (graph.values[id].storage == Storage::output && !written[id]) {
      fail("invalid graph: nothing writes the output \"{}\"", graph.values[id].name);
    }
  }
}

}  // namespace flatout::inline graph

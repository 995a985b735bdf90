#pragma once

#include <vector>

#include "runtime/program.h"

namespace flatout::testing {

using Floats = std::vector<float>;

struct Given {
  ValueId value;  // an input or state
  Floats data;
};

// Runs the forward and backward passes of a graph once, and returns the `wanted` outputs.
inline std::vector<Floats> evaluate(const Graph& graph, Backend& backend, const StepValues& step,
                                    const std::vector<Given>& given,
                                    const std::vector<ValueId>& wanted) {
  Program program(graph, backend);
  State state(backend, graph);
  program.bind(state, backend.allocate(program.arena_bytes()));
  program.set_step(step);
  for (const auto& [id, data] : given) {
    const Value& value = graph.values[id];
    if (value.storage == Storage::state) {
      state.write(value.name, value.type, data.data());
    } else {
      program.write(id, data.data(), value.type.shape[0]);
    }
  }
  program.run(Phase::prepare);
  program.run(Phase::compute);
  std::vector<Floats> results;
  for (const ValueId id : wanted) {
    Floats& result = results.emplace_back(graph.type(id).elements());
    program.read(id, result.data(), graph.type(id).shape[0]);
  }
  return results;
}

}  // namespace flatout::testing

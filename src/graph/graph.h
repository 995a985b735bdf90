#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/op.h"

namespace flatout::inline graph {

using ValueId = int;
constexpr ValueId kNoValue = -1;

enum class Storage {
  temporary,  // lives in the arena from its node to its last reader
  input,      // the host writes it before a run
  output,     // the host may read it after a run
  state,      // outlives runs, and is shared by name among programs
};

// Phases run in this order, and can be launched apart.
enum class Phase {
  prepare,     // depends on state alone, so it runs again only when the weights have changed
  compute,     // forward and backward; changes no state
  accumulate,  // adds one part of a batch to sums that only the update reads
  update,      // commits to state
};
constexpr int kPhaseCount = 4;

struct Value {
  std::string name;
  TensorType type;
  Storage storage = Storage::temporary;
};

struct Node {
  std::shared_ptr<const Op> op;
  std::string name;
  std::vector<ValueId> inputs;  // kNoValue where an optional one is absent
  std::vector<ValueId> outputs;
  Phase phase = Phase::compute;

  ValueId input(std::size_t position) const {
    return position < inputs.size() ? inputs[position] : kNoValue;
  }
  void set_input(std::size_t position, ValueId value);

  // Null if the op is of another type.
  template <class OpType>
  const OpType* as() const {
    return dynamic_cast<const OpType*>(op.get());
  }
};

// Nodes stand in the order they run. Each value is written by one node at most, except state.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  // The samples in a full batch. A value may have several rows for each, such as the frames of a
  // clip. 0 means that every row is a sample.
  std::int64_t samples = 0;

  ValueId declare(std::string name, TensorType type, Storage storage);

  // Appends a node and returns its outputs. Throws InputError, naming it, if types do not fit.
  template <class OpType>
  std::vector<ValueId> add(OpType op, std::string name, std::vector<ValueId> inputs,
                           Phase phase = Phase::compute) {
    return append(
        {std::make_shared<OpType>(std::move(op)), std::move(name), std::move(inputs), {}, phase});
  }

  // Declares those outputs of `node` that it does not list yet.
  void complete_outputs(Node& node);

  const TensorType& type(ValueId value) const { return values[value].type; }
  Signature signature(const Node& node) const;

 private:
  std::vector<ValueId> append(Node node);
};

// For each value, how many of its rows belong to one sample, or 0 if it is not part of a batch, as
// weights and sums are not.
std::vector<std::int64_t> rows_per_sample(const Graph& graph);

// Throws if a node reads what is not written yet, its types do not fit, or phases are mixed up.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);

}  // namespace flatout::inline graph

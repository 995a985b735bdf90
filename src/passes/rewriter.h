#pragma once

#include <functional>
#include <optional>

#include "graph/graph.h"

namespace flatout::inline passes {

constexpr int kNoNode = -1;

// Whether the back end has a kernel for a node.
using SupportQuery = std::function<bool(const Signature&)>;

// A node, and the earlier node whose first output it reads at `position`.
struct Link {
  const Node& producer;
  const Node& consumer;
  int position;
  bool exclusive;  // nothing else needs that value, so it may vanish

  ValueId value() const { return producer.outputs[0]; }
};

// Given a link, the nodes that do the work of both, or none to leave them. Outputs that the new
// nodes do not list are declared for them.
using RewriteRule = std::function<std::vector<Node>(const Link&)>;

// Offers every link to `rule`. Its answer takes the consumer's place, provided that the back end
// supports it and no node in between needs the producer.
void rewrite_links(Graph& graph, const SupportQuery& supported, const RewriteRule& rule);

// A copy of `node`, which holds an OpType, whose op has been through `change`.
template <class OpType, class Change>
Node with_changed_op(Node node, const Change& change) {
  auto op = std::make_shared<OpType>(*node.as<OpType>());
  change(*op);
  node.op = std::move(op);
  return node;
}

}  // namespace flatout::inline passes

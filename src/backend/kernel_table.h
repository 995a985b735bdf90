#pragma once

#include <typeindex>
#include <unordered_map>

#include "backend/backend.h"

namespace flatout::inline backend {

// A back end's way to prepare a kernel for each type of op.
class KernelTable {
 public:
  // prepare(const OpType&, const Signature&) returns a Kernel.
  template <class OpType, class Prepare>
  void add(Prepare prepare) {
    entries_[typeid(OpType)] = [prepare](const Signature& node) {
      return prepare(static_cast<const OpType&>(node.op), node);
    };
  }

  bool has(const Op& op) const { return entries_.contains(typeid(op)); }
  std::vector<std::type_index> op_types() const {
    std::vector<std::type_index> types;
    for (const auto& entry : entries_) types.push_back(entry.first);
    return types;
  }
  Kernel prepare(const Signature& node) const { return entries_.at(typeid(node.op))(node); }

 private:
  std::unordered_map<std::type_index, std::function<Kernel(const Signature&)>> entries_;
};

}  // namespace flatout::inline backend

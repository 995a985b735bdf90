#pragma once

#include <map>
#include <string>

#include "backend/backend.h"
#include "graph/graph.h"

namespace flatout::inline runtime {

// The named tensors that outlive a step, in one device buffer: weights, running statistics and
// the optimizer's memory. They start as zeros.
class State {
 public:
  // Holds every state value of `graph`.
  State(Backend& backend, const Graph& graph);

  static std::int64_t bytes_for(const Graph& graph);

  bool has(const std::string& name) const { return entries_.contains(name); }
  // Throws if there is no such tensor, or it has another type.
  void* address(const std::string& name, const TensorType& type) const;
  void write(const std::string& name, const TensorType& type, const void* host);
  void read(const std::string& name, const TensorType& type, void* host) const;

 private:
  struct Entry {
    TensorType type;
    std::int64_t offset;
  };

  Backend& backend_;
  std::map<std::string, Entry> entries_;
  DeviceBuffer buffer_;
};

}  // namespace flatout::inline runtime

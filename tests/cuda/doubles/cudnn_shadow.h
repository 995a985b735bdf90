#pragma once

#include <cudnn_graph.h>

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace flatout::doubles {

// What one of the real cuDNN's descriptors was told.
struct Shadow {
  using Name = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t type;
  std::map<Name, std::vector<std::byte>> values;
  std::map<Name, std::vector<std::shared_ptr<Shadow>>> links;
  std::shared_ptr<Shadow> heuristics;  // that proposed this engine
  int place = 0;                       // among what they proposed
  void* handle = nullptr;
  bool unloaded = false;  // a plan whose code was compiled, but that no driver has loaded
  bool executed = false;

  template <class T = std::int64_t>
  std::vector<T> list(Name name) const {
    const std::vector<std::byte>& bytes = values.at(name);
    std::vector<T> items(bytes.size() / sizeof(T));
    std::memcpy(items.data(), bytes.data(), bytes.size());
    return items;
  }
  const Shadow& link(Name name) const { return *links.at(name).at(0); }
};

// Checks a variant pack against an operation graph, and returns plain loops that do what it says.
std::function<void()> interpret(const Shadow& graph, const Shadow& pack, bool tensor_cores);

}  // namespace flatout::doubles

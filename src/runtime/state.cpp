#include "runtime/state.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "passes/memory_plan.h"

namespace flatout::inline runtime {

State::State(Backend& backend, const Graph& graph)
    : backend_(backend), buffer_(backend.allocate(bytes_for(graph))) {
  std::int64_t offset = 0;
  for (const Value& value : graph.values) {
    if (value.storage != Storage::state) continue;
    if (!entries_.try_emplace(value.name, Entry{value.type, offset}).second) {
      fail("two state tensors are named \"{}\"", value.name);
    }
    offset += round_up(value.type.bytes(), kAlignment);
  }
}

std::int64_t State::bytes_for(const Graph& graph) {
  std::int64_t bytes = 0;
  for (const Value& value : graph.values) {
    if (value.storage == Storage::state) bytes += round_up(value.type.bytes(), kAlignment);
  }
  return bytes;
}

void* State::address(const std::string& name, const TensorType& type) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || entry->second.type != type) {
    fail("the state has no tensor \"{}\" of type {}", name, to_string(type));
  }
  return buffer_.get() + entry->second.offset;
}

void State::write(const std::string& name, const TensorType& type, const void* host) {
  backend_.upload(address(name, type), host, type.bytes());
}

void State::read(const std::string& name, const TensorType& type, void* host) const {
  backend_.download(host, address(name, type), type.bytes());
}

}  // namespace flatout::inline runtime

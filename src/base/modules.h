#pragma once

#include <stdexcept>
#include <string>

namespace flatout::inline base {

// Something optional is not on this machine. The message says what, and how to get it.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Loads libflatout_NAME.so for good, and returns its function flatout_NAME. Modules lie in
// lib/flatout/ beside the program's folder, or in $FLATOUT_MODULES. Throws Unavailable.
void* module_entry(const std::string& name);

// Differs between builds of the module. Throws Unavailable.
std::string module_stamp(const std::string& name);

template <class Function>
Function& load_module(const std::string& name) {
  return *reinterpret_cast<Function*>(module_entry(name));
}

}  // namespace flatout::inline base

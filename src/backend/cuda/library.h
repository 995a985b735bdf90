#pragma once

#include <string>

namespace flatout::cuda {

// One of NVIDIA's shared libraries, loaded for good. They are not linked, so that each can be
// missing without taking the others along. Both calls throw Unavailable.
class Library {
 public:
  // Such as ("cudnn", 9).
  Library(const std::string& name, int version);
  void* symbol(const char* name) const;

 private:
  void* handle_;
};

}  // namespace flatout::cuda

// In a struct with a `library`: a member that is called like the function NAME. A NAME that is a
// macro for a versioned function gives that one.
#define FLATOUT_QUOTED(name) #name
#define FLATOUT_IMPORT(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.symbol(FLATOUT_QUOTED(name)))

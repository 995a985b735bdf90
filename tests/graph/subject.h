#pragma once

#include "backend/backend.h"
#include "base/thread_pool.h"

namespace flatout::testing {

// A back end under test. While it lives, the SIMD target is the one it was made for.
class Subject {
 public:
  struct Choice {
    std::string name;
    std::int64_t simd_target = 0;  // 0: the reference back end
    int threads = 1;
  };
  static std::vector<Choice> all();

  explicit Subject(const Choice& choice);
  ~Subject();
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  Backend& backend() { return *backend_; }

 private:
  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace flatout::testing

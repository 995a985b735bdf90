#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/thread_pool.h"

namespace flatout::testing {

using Bytes = std::vector<std::byte>;

// How a test fills one input: uniformly from `low` to `high`.
struct CaseInput {
  std::optional<TensorType> type;  // unset: the input is absent
  double low = -1;
  double high = 1;
  bool batched = false;  // rows past the filled ones hold NaN
};

struct OpCase {
  std::string name;
  std::shared_ptr<const Op> op;
  std::vector<CaseInput> inputs;
  std::vector<int> differentiable;  // the inputs whose gradients are checked

  Signature signature() const;
  int batch() const;
  Bytes values(int position, int samples) const;
};

// The one list that every back end must pass.
const std::vector<OpCase>& op_cases();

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

#pragma once

#include <map>
#include <set>
#include <string>

#include "selftest/op_cases.h"

namespace flatout::selftest {

struct Finding {
  double error = 0;     // the worst, as a share of what is allowed
  std::string failure;  // empty if it passed

  void include(const Finding& other);
};

// Runs op cases on a back end and on the reference: full and half-filled batches, and each in-place
// pair, between guard bytes and on poisoned memory.
class OpChecker {
 public:
  OpChecker();

  // The back end uses `precision`, and `test` has its types.
  Finding check(Backend& backend, const OpCase& test, Precision precision);

  // Of one run: the outputs, and then the inputs that the op writes.
  struct Result {
    TensorType type;
    Bytes bytes;
  };

 private:
  const std::vector<Result>& expected(const OpCase& test, int samples, DType dtype);

  std::unique_ptr<Backend> reference_;
  std::map<std::tuple<std::string, int, DType>, std::vector<Result>> known_;
};

// The ops that a back end has kernels for, but that are not among those that were `checked`.
std::vector<std::string> unchecked_ops(const Backend& backend,
                                       const std::set<std::type_index>& checked);

}  // namespace flatout::selftest

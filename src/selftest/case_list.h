#pragma once

#include <fmt/core.h>

#include "selftest/op_cases.h"

// What the files that list op cases share.

namespace flatout::selftest {

constexpr float kEpsilon = 1e-5F;

inline CaseInput batch_of(const Shape& shape, double low = -1, double high = 1,
                          DType dtype = DType::f32) {
  return {TensorType{dtype, shape}, low, high, true};
}
inline CaseInput fixed(const Shape& shape, double low = -1, double high = 1,
                       DType dtype = DType::f32) {
  return {TensorType{dtype, shape}, low, high};
}
inline CaseInput variances(std::int64_t channels) { return fixed({channels}, 0.5, 2); }

class Cases {
 public:
  template <class OpType>
  void add(const OpType& op, const std::string& detail, std::vector<CaseInput> inputs,
           std::vector<int> differentiable = {}) {
    list_.push_back({fmt::format("{} {}", op.name(), detail), std::make_shared<OpType>(op),
                     std::move(inputs), std::move(differentiable), always_fp32, optional,
                     for_gpus});
  }
  OpCase& last() { return list_.back(); }
  const std::vector<OpCase>& list() const { return list_; }

  // Of the cases added from now on.
  bool always_fp32 = false;
  bool optional = false;
  bool for_gpus = false;

 private:
  std::vector<OpCase> list_;
};

void add_gpu_cases(Cases& cases);
void add_function_cases(Cases& cases);
void add_transformer_cases(Cases& cases);
void add_int8_cases(Cases& cases);
void add_loss_and_update_cases(Cases& cases);

}  // namespace flatout::selftest

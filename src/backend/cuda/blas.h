#pragma once

#include "backend/cuda/gpu.h"

struct cublasContext;  // NOLINT(readability-identifier-naming)

namespace flatout::cuda {

// Row-major, with `stride` elements from one stored row to the next.
struct Matrix {
  const void* data;
  DType dtype;
  std::int64_t stride;
  bool transposed = false;
  std::int64_t next = 0;  // for multiply_each: elements from one matrix to the next
};

// Matrix products through cuBLAS, summed in fp32, or for int8 exactly.
class Blas {
 public:
  explicit Blas(Gpu& gpu);

  // result[rows][columns] = left[rows][depth] . right[depth][columns]
  void multiply(const Matrix& left, const Matrix& right, const Matrix& result, std::int64_t rows,
                std::int64_t columns, std::int64_t depth, bool tf32) const;

  // The same for `count` triples of matrices of floats.
  void multiply_each(std::int64_t count, const Matrix& left, const Matrix& right,
                     const Matrix& result, std::int64_t rows, std::int64_t columns,
                     std::int64_t depth, bool tf32) const;

 private:
  DeviceBuffer workspace_;
  Owned<cublasContext*> handle_;
};

}  // namespace flatout::cuda

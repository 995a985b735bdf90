#include "backend/cuda/blas.h"

#include <cublas_v2.h>
#include <fmt/core.h>

#include "backend/cuda/library.h"

namespace flatout::cuda {
namespace {

struct Api {
  Library library{"cublas", CUBLAS_VER_MAJOR};
  FLATOUT_IMPORT(cublasCreate);
  FLATOUT_IMPORT(cublasDestroy);
  FLATOUT_IMPORT(cublasSetStream);
  FLATOUT_IMPORT(cublasSetWorkspace);
  FLATOUT_IMPORT(cublasSetMathMode);
  FLATOUT_IMPORT(cublasGetStatusString);
  // The header overloads this name.
  using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
  static_assert(requires { static_cast<Gemm*>(&::cublasGemmEx); });
  Gemm* gemm = reinterpret_cast<Gemm*>(library.symbol("cublasGemmEx"));
  using Gemms = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                               const void*, const void*, cudaDataType, int, long long, const void*,
                               cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                               long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  static_assert(requires { static_cast<Gemms*>(&::cublasGemmStridedBatchedEx); });
  Gemms* gemms = reinterpret_cast<Gemms*>(library.symbol("cublasGemmStridedBatchedEx"));
};

const Api& api() {
  static const Api kApi;
  return kApi;
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw CudaError(
      fmt::format("cuBLAS failed while {}: {}", doing, api().cublasGetStatusString(status)));
}

cudaDataType type_of(const Matrix& matrix) {
  if (matrix.dtype == DType::i8) return CUDA_R_8I;
  if (matrix.dtype == DType::i32) return CUDA_R_32I;
  if (matrix.dtype == DType::f16) return CUDA_R_16F;
  return matrix.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F;
}

cublasComputeType_t arithmetic_for(const Matrix& operand, bool tf32) {
  if (operand.dtype == DType::i8) return CUBLAS_COMPUTE_32I;
  return tf32 && operand.dtype == DType::f32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasOperation_t operation_of(const Matrix& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

Blas::Blas(Gpu& gpu) {
  cublasHandle_t handle = nullptr;
  check(api().cublasCreate(&handle), "starting");
  handle_ = {handle, api().cublasDestroy};
  // Without a workspace of ours it may allocate inside a graph. Setting the stream discards one.
  const std::int64_t bytes = (gpu.capability() >= 90 ? 32 : 4) << 20;
  workspace_ = allocate_on_device(bytes);
  check(api().cublasSetStream(handle, gpu.stream()), "starting");
  check(api().cublasSetWorkspace(handle, workspace_.get(), bytes), "starting");
  check(api().cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "starting");
}

// cuBLAS reads each matrix as its transpose, so the operands change places.
void Blas::multiply(const Matrix& left, const Matrix& right, const Matrix& result,
                    std::int64_t rows, std::int64_t columns, std::int64_t depth, bool tf32) const {
  const float one = 1;
  const std::int32_t whole_one = 1;
  const std::int32_t zero = 0;  // the same bits as a float's
  const bool whole = left.dtype == DType::i8;
  check(api().gemm(handle_.get(), operation_of(right), operation_of(left),
                   static_cast<int>(columns), static_cast<int>(rows), static_cast<int>(depth),
                   whole ? static_cast<const void*>(&whole_one) : &one, right.data, type_of(right),
                   static_cast<int>(right.stride), left.data, type_of(left),
                   static_cast<int>(left.stride), &zero, const_cast<void*>(result.data),
                   type_of(result), static_cast<int>(result.stride), arithmetic_for(left, tf32),
                   CUBLAS_GEMM_DEFAULT),
        "multiplying matrices");
}

void Blas::multiply_each(std::int64_t count, const Matrix& left, const Matrix& right,
                         const Matrix& result, std::int64_t rows, std::int64_t columns,
                         std::int64_t depth, bool tf32) const {
  const float one = 1;
  const float zero = 0;
  check(
      api().gemms(handle_.get(), operation_of(right), operation_of(left), static_cast<int>(columns),
                  static_cast<int>(rows), static_cast<int>(depth), &one, right.data, type_of(right),
                  static_cast<int>(right.stride), right.next, left.data, type_of(left),
                  static_cast<int>(left.stride), left.next, &zero, const_cast<void*>(result.data),
                  type_of(result), static_cast<int>(result.stride), result.next,
                  static_cast<int>(count), arithmetic_for(left, tf32), CUBLAS_GEMM_DEFAULT),
      "multiplying matrices");
}

}  // namespace flatout::cuda

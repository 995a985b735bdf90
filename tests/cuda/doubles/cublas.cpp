#include <cublas_v2.h>

#include "cuda/doubles/machine.h"

struct cublasContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace flatout::doubles {
namespace {

// Column-major.
struct Operand {
  void* data;
  DType dtype;
  int stride;
  bool transposed;

  Operand(const void* start, cudaDataType type, int leading, cublasOperation_t operation, int rows,
          int columns)
      : data(const_cast<void*>(start)),
        dtype(type == CUDA_R_32F   ? DType::f32
              : type == CUDA_R_16F ? DType::f16
                                   : DType::bf16),
        stride(leading),
        transposed(operation == CUBLAS_OP_T) {
    require(stride >= (transposed ? columns : rows), "a leading dimension covers its rows");
    require_device_memory(data, (index(rows - 1, columns - 1) + 1) * size_of(dtype));
  }

  std::int64_t index(std::int64_t row, std::int64_t column) const {
    return transposed ? row * stride + column : column * stride + row;
  }
  float at(int row, int column) const { return load(data, dtype, index(row, column)); }
};

cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t left_operation,
                    cublasOperation_t right_operation, int m, int n, int k, const void* alpha,
                    const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                    int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  require(handle->has_workspace, "cuBLAS has a workspace, set after its stream");
  require(a_type == b_type && (c_type == a_type || c_type == CUDA_R_32F),
          "the types have a kernel");
  require(compute == CUBLAS_COMPUTE_32F ||
              (compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a_type == CUDA_R_32F),
          "sums are fp32");
  require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
          "the product overwrites");
  const Operand left(a, a_type, lda, left_operation, m, k);
  const Operand right(b, b_type, ldb, right_operation, k, n);
  const Operand result(c, c_type, ldc, CUBLAS_OP_N, m, n);
  enqueue(handle->stream, [=] {
    for (int column = 0; column < n; ++column) {
      for (int row = 0; row < m; ++row) {
        double sum = 0;
        for (int i = 0; i < k; ++i) sum += left.at(row, i) * right.at(i, column);
        store(result.data, result.dtype, result.index(row, column), static_cast<float>(sum));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

Symbols cublas_symbols() {
  return {FLATOUT_DOUBLE(cublasCreate,
                         [](cublasHandle_t* handle) {
                           *handle = new cublasContext;
                           return CUBLAS_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cublasDestroy,
                         [](cublasHandle_t handle) {
                           delete handle;
                           return CUBLAS_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cublasSetStream,
                         [](cublasHandle_t handle, cudaStream_t stream) {
                           *handle = {stream, false};
                           mark_as_compute_stream(stream);
                           return CUBLAS_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cublasSetWorkspace,
                         [](cublasHandle_t handle, void* workspace, std::size_t bytes) {
                           require_device_memory(workspace, bytes);
                           handle->has_workspace =
                               reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0;
                           return CUBLAS_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cublasSetMathMode,
                         [](cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }),
          FLATOUT_DOUBLE(cublasGetStatusString,
                         [](cublasStatus_t) { return "an error of the double"; }),
          {"cublasGemmEx", reinterpret_cast<void*>(&gemm)}};
}

}  // namespace flatout::doubles

#include <cublas_v2.h>

#include <numeric>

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
    require(stride >= (transposed ? columns : rows), "a leading dimension covers its rows",
            "cuBLAS manual, cublasGemmEx");
    require_device_memory(data, (index(rows - 1, columns - 1) + 1) * size_of(dtype));
  }

  std::int64_t index(std::int64_t row, std::int64_t column) const {
    return transposed ? row * stride + column : column * stride + row;
  }
  // Row by row.
  std::vector<float> values(int rows, int columns, bool tf32) const {
    std::vector<float> all;
    for (int i = 0; i < rows * columns; ++i)
      all.push_back(load(data, dtype, index(i / columns, i % columns)));
    if (tf32) cut_to_tf32(all);
    return all;
  }
};

void multiply_integers(cudaStream_t stream, int m, int n, int k, const std::int8_t* a, int lda,
                       const std::int8_t* b, int ldb, std::int32_t* c, int ldc) {
  require(lda % 4 == 0 && ldb % 4 == 0 && lda >= k && ldb >= k && ldc >= m,
          "int8 rows are whole words", "cuBLAS manual, cublasGemmEx");
  require((reinterpret_cast<std::uintptr_t>(a) | reinterpret_cast<std::uintptr_t>(b)) % 4 == 0,
          "int8 is aligned", "cuBLAS manual, cublasGemmEx");
  require_device_memory(a, std::int64_t{m} * lda);
  require_device_memory(b, std::int64_t{n} * ldb);
  require_device_memory(c, std::int64_t{n} * ldc * 4);
  enqueue(stream, [=] {
    pass_time(knob("int8_seconds"));
    for (int i = 0; i < m * n; ++i) {
      c[i / m * ldc + i % m] =
          std::inner_product(a + i % m * lda, a + i % m * lda + k, b + i / m * ldb, 0);
    }
  });
}

cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t left_operation,
                    cublasOperation_t right_operation, int m, int n, int k, const void* alpha,
                    const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                    int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  // cuBLAS manual, CUDA Graphs Support: without a workspace of ours it allocates in the graph.
  if (!handle->has_workspace && is_captured(handle->stream)) count("allocations");
  if (compute == CUBLAS_COMPUTE_32I) {
    require(a_type == CUDA_R_8I && b_type == CUDA_R_8I && c_type == CUDA_R_32I,
            "the types have a kernel", "cuBLAS manual, cublasGemmEx");
    model_only(left_operation == CUBLAS_OP_T && right_operation == CUBLAS_OP_N,
               "int8 with the first operand transposed");
    model_only(*static_cast<const int*>(alpha) == 1 && *static_cast<const int*>(beta) == 0,
               "an alpha of 1 and a beta of 0");
    multiply_integers(handle->stream, m, n, k, static_cast<const std::int8_t*>(a), lda,
                      static_cast<const std::int8_t*>(b), ldb, static_cast<std::int32_t*>(c), ldc);
    return CUBLAS_STATUS_SUCCESS;
  }
  require(a_type == b_type && (c_type == a_type || c_type == CUDA_R_32F), "the types have a kernel",
          "cuBLAS manual, cublasGemmEx");
  model_only(compute == CUBLAS_COMPUTE_32F ||
                 (compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a_type == CUDA_R_32F),
             "sums in fp32");
  model_only(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
             "an alpha of 1 and a beta of 0");
  const Operand left(a, a_type, lda, left_operation, m, k);
  const Operand right(b, b_type, ldb, right_operation, k, n);
  const Operand result(c, c_type, ldc, CUBLAS_OP_N, m, n);
  enqueue(handle->stream, [=] {
    pass_time(knob("float_seconds"));
    const std::vector<float> lefts = left.values(m, k, compute == CUBLAS_COMPUTE_32F_FAST_TF32);
    const std::vector<float> rights = right.values(k, n, compute == CUBLAS_COMPUTE_32F_FAST_TF32);
    for (int column = 0; column < n; ++column) {
      for (int row = 0; row < m; ++row) {
        double sum = 0;
        for (int i = 0; i < k; ++i) sum += lefts[row * k + i] * rights[i * n + column];
        store(result.data, result.dtype, result.index(row, column), static_cast<float>(sum));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t gemms(cublasHandle_t handle, cublasOperation_t left_operation,
                     cublasOperation_t right_operation, int m, int n, int k, const void* alpha,
                     const void* a, cudaDataType a_type, int lda, long long a_step, const void* b,
                     cudaDataType b_type, int ldb, long long b_step, const void* beta, void* c,
                     cudaDataType c_type, int ldc, long long c_step, int count,
                     cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  require(c_step >= std::int64_t{n - 1} * ldc + m, "the results do not overlap",
          "cuBLAS manual, cublasGemmStridedBatchedEx");
  for (int index = 0; index < count; ++index) {
    const auto own = [&](const void* first, cudaDataType type, std::int64_t step) {
      return const_cast<std::byte*>(static_cast<const std::byte*>(first)) +
             index * step * (type == CUDA_R_32F ? 4 : 2);
    };
    gemm(handle, left_operation, right_operation, m, n, k, alpha, own(a, a_type, a_step), a_type,
         lda, own(b, b_type, b_step), b_type, ldb, beta, own(c, c_type, c_step), c_type, ldc,
         compute, algorithm);
  }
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
                           require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0,
                                   "a workspace is aligned", "cuBLAS manual, cublasSetWorkspace");
                           handle->has_workspace = true;
                           return CUBLAS_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cublasSetMathMode,
                         [](cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }),
          FLATOUT_DOUBLE(cublasGetStatusString,
                         [](cublasStatus_t) { return "an error of the double"; }),
          {"cublasGemmEx", reinterpret_cast<void*>(&gemm)},
          {"cublasGemmStridedBatchedEx", reinterpret_cast<void*>(&gemms)}};
}

}  // namespace flatout::doubles

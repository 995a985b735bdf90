#include "backend/cuda/conv_graph.h"

#include <fmt/core.h>

#include <optional>

namespace flatout::cuda {
namespace {

using Problem = ConvProblem;

cudnnDataType_t type_of(DType dtype) {
  if (dtype == DType::f16) return CUDNN_DATA_HALF;
  return dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

// Dimensions are always listed as N, C, H, W; only the strides say that channels come last.
Descriptor tensor(std::int64_t id, const Shape& nhwc, DType dtype, bool in_memory = true) {
  constexpr std::int64_t kAlignment = 16;
  const std::int64_t row = nhwc[2] * nhwc[3];
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type_of(dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {nhwc[0], nhwc[3], nhwc[1], nhwc[2]})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {nhwc[1] * row, 1, row, nhwc[3]})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, std::vector{id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, std::vector{kAlignment})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, !in_memory)
      .finalize();
}

Descriptor geometry(const Window& window) {
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::vector<std::int64_t>{2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {window.padding, window.padding})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {window.padding, window.padding})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {window.stride, window.stride})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
      .finalize();
}

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name x, weight, y, geometry, alpha, beta;
};

// By direction.
constexpr OperationNames kOperations[]{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

Descriptor convolution(const Problem& problem, const Descriptor& y) {
  const OperationNames& names = kOperations[static_cast<int>(problem.direction)];
  return Descriptor(names.type)
      .refer(names.x, {tensor(Problem::kX, problem.x, problem.dtype)})
      .refer(names.weight, {tensor(Problem::kWeight, problem.weight(), problem.dtype)})
      .refer(names.y, {y})
      .refer(names.geometry, {geometry(problem.window)})
      .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
      .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
}

// Adds `term`, or without one applies ReLU.
Descriptor pointwise(const Descriptor& from, const std::optional<Descriptor>& term,
                     const Descriptor& to) {
  const Descriptor kind =
      Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE,
               term ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD)
          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalize();
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {kind})
      .refer(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {from})
      .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {to});
  if (term) operation.refer(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {*term});
  return operation.finalize();
}

}  // namespace

std::string ConvProblem::describe() const {
  constexpr const char* kDirections[]{"forward", "data gradient", "weight gradient"};
  return fmt::format("{} of {} to {}, {}, {} groups{}{}{}{}",
                     kDirections[static_cast<int>(direction)], to_string(TensorType{dtype, x}),
                     y[3], window.describe(), groups, tf32 ? ", tf32" : "",
                     residual ? ", residual" : "", bias ? ", bias" : "", relu ? ", relu" : "");
}

Descriptor conv_graph(const Problem& problem, cudnnHandle_t handle) {
  // Only in this order are there precompiled engines.
  std::vector<std::optional<Descriptor>> endings;
  if (problem.residual) endings.emplace_back(tensor(Problem::kResidual, problem.y, problem.dtype));
  if (problem.bias)
    endings.emplace_back(tensor(Problem::kBias, {1, 1, 1, problem.y[3]}, problem.dtype));
  if (problem.relu) endings.emplace_back();
  const auto result_after = [&](std::int64_t done) {
    return done == std::ssize(endings)
               ? tensor(Problem::kY, problem.y, problem.dtype)
               : tensor(Problem::kTensors + done, problem.y, DType::f32, false);
  };
  Descriptor result = result_after(0);
  std::vector<Descriptor> operations{convolution(problem, result)};
  for (const std::optional<Descriptor>& term : endings) {
    const Descriptor next = result_after(std::ssize(operations));
    operations.push_back(pointwise(result, term, next));
    result = next;
  }
  return Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalize();
}

}  // namespace flatout::cuda

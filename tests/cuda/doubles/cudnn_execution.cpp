#include <algorithm>
#include <array>

#include "cuda/doubles/cudnn_shadow.h"
#include "cuda/doubles/machine.h"

namespace flatout::doubles {
namespace {

using Index = std::array<std::int64_t, 4>;  // N, C, H, W

struct Tensor {
  std::int64_t id;
  std::vector<std::int64_t> size;
  std::vector<std::int64_t> strides;
  DType dtype;
  void* data = nullptr;  // null if it is virtual
  bool tf32 = false;     // as it is read

  std::int64_t elements() const { return size[0] * size[1] * size[2] * size[3]; }
  // A dimension of 1 is broadcast.
  std::int64_t offset(const Index& index) const {
    std::int64_t sum = 0;
    for (int axis = 0; axis < 4; ++axis) sum += size[axis] > 1 ? index[axis] * strides[axis] : 0;
    return sum;
  }
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (Index i{}; i[0] < size[0]; ++i[0]) {
      for (i[2] = 0; i[2] < size[2]; ++i[2]) {
        for (i[3] = 0; i[3] < size[3]; ++i[3]) {
          for (i[1] = 0; i[1] < size[1]; ++i[1]) visit(i);
        }
      }
    }
  }
};

using Values = std::map<std::int64_t, std::vector<double>>;

std::vector<double>& read(const Tensor& tensor, Values& values) {
  std::vector<double>& held = values[tensor.id];
  if (!held.empty()) return held;
  std::vector<float> loaded(tensor.elements());
  for (std::int64_t i = 0; i < std::ssize(loaded); ++i)
    loaded[i] = load(tensor.data, tensor.dtype, i);
  if (tensor.tf32) cut_to_tf32(loaded);
  held.assign(loaded.begin(), loaded.end());
  return held;
}

void write(const Tensor& tensor, std::vector<double> result, Values& values) {
  for (std::int64_t i = 0; tensor.data != nullptr && i < tensor.elements(); ++i) {
    store(tensor.data, tensor.dtype, i, static_cast<float>(result[i]));
  }
  values[tensor.id] = std::move(result);
}

Tensor tensor_of(const Shadow& shadow, const Shadow& pack) {
  const auto type = shadow.list<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)[0];
  Tensor tensor{shadow.list(CUDNN_ATTR_TENSOR_UNIQUE_ID)[0],
                shadow.list(CUDNN_ATTR_TENSOR_DIMENSIONS), shadow.list(CUDNN_ATTR_TENSOR_STRIDES),
                type == CUDNN_DATA_FLOAT  ? DType::f32
                : type == CUDNN_DATA_HALF ? DType::f16
                                          : DType::bf16};
  if (shadow.list<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL)[0] != 0) return tensor;
  const std::vector<std::int64_t> ids = pack.list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto found = std::ranges::find(ids, tensor.id);
  require(found != ids.end(), "the pack has every tensor",
          "cuDNN Backend API, cudnnBackendExecute");
  tensor.data = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[found - ids.begin()];
  require_device_memory(tensor.data, tensor.elements() * size_of(tensor.dtype));
  require(reinterpret_cast<std::uintptr_t>(tensor.data) %
                  shadow.list(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)[0] ==
              0,
          "a tensor is aligned as declared", "cuDNN Backend API, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT");
  return tensor;
}

// `made` says which of x, w and y is the result.
std::function<void(Values&)> convolution(std::array<Tensor, 3> tensors, int made,
                                         const Shadow& geometry) {
  model_only(geometry.list<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE)[0] ==
                 CUDNN_CROSS_CORRELATION,
             "cross-correlation");
  return [=, padding = geometry.list(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
          stride = geometry.list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)](Values& values) {
    const Tensor& x = tensors[0];
    const Tensor& w = tensors[1];
    const Tensor& y = tensors[2];
    std::vector<double> result(tensors[made].elements());
    std::array<double*, 3> data{};
    for (int which = 0; which < 3; ++which)
      data[which] = which == made ? result.data() : read(tensors[which], values).data();
    const std::int64_t group_filters = w.size[0] / (x.size[1] / w.size[1]);
    y.for_each([&](const Index& out) {
      double& at_y = data[2][y.offset(out)];
      for (std::int64_t r = 0; r < w.size[2]; ++r) {
        for (std::int64_t s = 0; s < w.size[3]; ++s) {
          const std::int64_t row = out[2] * stride[0] - padding[0] + r;
          const std::int64_t column = out[3] * stride[1] - padding[1] + s;
          if (row < 0 || row >= x.size[2] || column < 0 || column >= x.size[3]) continue;
          double* at_x =
              data[0] + x.offset({out[0], out[1] / group_filters * w.size[1], row, column});
          double* at_w = data[1] + w.offset({out[1], 0, r, s});
          for (std::int64_t c = 0; c < w.size[1]; ++c, at_x += x.strides[1], at_w += w.strides[1]) {
            if (made == 0) *at_x += *at_w * at_y;
            if (made == 1) *at_w += *at_x * at_y;
            if (made == 2) at_y += *at_x * *at_w;
          }
        }
      }
    });
    write(tensors[made], std::move(result), values);
  };
}

std::function<void(Values&)> operation(const Shadow& op, const Shadow& pack, bool tensor_cores) {
  const auto tensor = [&](Shadow::Name name) {
    Tensor found = tensor_of(op.link(name), pack);
    found.tf32 = tensor_cores && found.dtype == DType::f32 &&
                 op.type != CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;
    return found;
  };
  if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    return convolution({tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X),
                        tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W),
                        tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y)},
                       2, op.link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC));
  }
  if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    return convolution({tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX),
                        tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W),
                        tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY)},
                       0, op.link(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC));
  }
  if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
    return convolution({tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X),
                        tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW),
                        tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY)},
                       1, op.link(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC));
  }
  const auto mode = op.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
                        .list<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE)[0];
  model_only(mode == CUDNN_POINTWISE_ADD || mode == CUDNN_POINTWISE_RELU_FWD, "addition and ReLU");
  const Tensor from = tensor(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
  const Tensor term =
      mode == CUDNN_POINTWISE_ADD ? tensor(CUDNN_ATTR_OPERATION_POINTWISE_BDESC) : from;
  return [=, to = tensor(CUDNN_ATTR_OPERATION_POINTWISE_YDESC)](Values& values) {
    std::vector<double> result = read(from, values);
    const std::vector<double>& terms = read(term, values);
    to.for_each([&](const Index& index) {
      double& value = result[to.offset(index)];
      value = mode == CUDNN_POINTWISE_ADD ? value + terms[term.offset(index)]
              : value < 0                 ? 0
                                          : value;
    });
    write(to, std::move(result), values);
  };
}

}  // namespace

std::function<void()> interpret(const Shadow& graph, const Shadow& pack, bool tensor_cores) {
  std::vector<std::function<void(Values&)>> operations;
  for (const auto& op : graph.links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS))
    operations.push_back(operation(*op, pack, tensor_cores));
  return [operations] {
    Values values;
    for (const auto& run : operations) run(values);
  };
}

}  // namespace flatout::doubles

#pragma once

#include "formats/tensor_file.h"
#include "onnx/view.h"

// Arithmetic on a graph's constants. These throw Unsupported.
namespace flatout::inline onnx {

Shape whole_numbers(const HostTensor& tensor);

// Before memory is taken for a tensor that the file does not hold.
void require_moderate(const Shape& shape);

// What the view shows of the tensor.
HostTensor gathered(const HostTensor& tensor, const View& view);
HostTensor transposed(const HostTensor& tensor, const Shape& order);

Shape broadcast_shape(Shape a, Shape b);
HostTensor expanded(const HostTensor& tensor, const Shape& shape);
HostTensor joined(const std::vector<HostTensor>& parts, std::int64_t axis);

}  // namespace flatout::inline onnx

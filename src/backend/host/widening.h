#pragma once

#include "backend/backend.h"

namespace flatout::inline backend {

// Converts `count` floats between fp32 and a 16-bit type.
using Convert = std::function<void(const void* from, DType from_type, void* to, DType to_type,
                                   std::int64_t count)>;

void convert_plainly(const void* from, DType from_type, void* to, DType to_type,
                     std::int64_t count);

bool has_half_floats(const Signature& node);

// The node with fp32 for every 16-bit type.
Signature widened(const Signature& node);

// A kernel for `node` from one for widened(node): it widens the inputs into scratch memory and
// rounds the outputs. So sums are fp32 and tensors have true 16-bit values, as on a GPU.
Kernel with_rounding(const Signature& node, const Kernel& wide, const Convert& convert);

}  // namespace flatout::inline backend

#pragma once

#include <string_view>

#include "store/tensor_file.h"

namespace flatout {

// The state dict in a file that torch.save wrote, zipped or legacy. Throws Unusable.
TensorFile parse_pytorch_checkpoint(std::string_view content);

}  // namespace flatout

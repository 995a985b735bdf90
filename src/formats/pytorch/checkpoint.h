#pragma once

#include <string_view>

#include "formats/tensor_file.h"

namespace flatout::inline formats {

// The state dict in a file that torch.save wrote, zipped or legacy. Throws Unusable.
TensorFile parse_pytorch_checkpoint(std::string_view content);

}  // namespace flatout::inline formats

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"

namespace flatout::inline data {

// True for names like "data_batch_1.bin" and "test.bin".
bool is_cifar_name(std::string_view name);

// CIFAR's binary batches: each image is one or two label bytes and three planes of 32 by 32. The
// names of the classes lie beside them. Holds the images in memory.
Dataset open_cifar(const std::vector<std::string>& batches, Opening& opening);

}  // namespace flatout::inline data

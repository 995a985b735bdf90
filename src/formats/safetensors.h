#pragma once

#include <filesystem>

#include "formats/tensor_file.h"

namespace flatout::inline formats {

// Throws InputError for anything but a whole, consistent file that passes its checksum, if it has
// one.
TensorFile read_safetensors(const std::filesystem::path& path, const MetadataCheck& diagnose = {});

// Atomic, and with a checksum. Equal content gives equal bytes.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace flatout::inline formats

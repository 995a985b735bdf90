#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace flatout::inline formats {

struct HostTensor {
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

struct TensorFile {
  // Every element type is converted to float on reading; these are written as F32, or else as
  // `stored_types` says: I8, U8 or F16.
  std::map<std::string, HostTensor> tensors;
  // Scalar I64 tensors, such as batch norm's num_batches_tracked.
  std::map<std::string, std::int64_t> counters;
  std::map<std::string, std::string> metadata;
  // Too long for metadata: safetensors keeps them as U8 tensors. Their names start with a colon.
  std::map<std::string, std::string> byte_strings;
  std::map<std::string, std::string> stored_types;
  // If a PyTorch checkpoint held several models: which these tensors are, in words.
  std::string choice;
};

// Gets the metadata of a file that fails its checksum, and may throw an error that says more.
using MetadataCheck = std::function<void(const std::map<std::string, std::string>&)>;

// Reads safetensors or a PyTorch checkpoint, as the leading bytes say. Nothing in the file is
// executed. Throws InputError for anything else, and for a damaged file.
TensorFile read_tensor_file(const std::filesystem::path& path, const MetadataCheck& diagnose = {});

}  // namespace flatout::inline formats

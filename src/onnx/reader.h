#pragma once

#include <filesystem>

#include "formats/tensor_file.h"
#include "graph/tensor_type.h"
#include "onnx/messages.h"

// The parts of an ONNX file. These throw InputError without naming the file.

namespace flatout::inline onnx {

// Data in another file must lie in `folder` or below.
HostTensor read_onnx_tensor(const ::onnx::TensorProto& tensor, const std::filesystem::path& folder);

class OnnxAttributes {
 public:
  explicit OnnxAttributes(const ::onnx::NodeProto& node) : node_(node) {}

  const ::onnx::AttributeProto* find(std::string_view name) const;
  std::int64_t whole(std::string_view name, std::int64_t otherwise) const;
  float number(std::string_view name, float otherwise) const;
  Shape list(std::string_view name, const Shape& otherwise = {}) const;

 private:
  const ::onnx::NodeProto& node_;
};

}  // namespace flatout::inline onnx

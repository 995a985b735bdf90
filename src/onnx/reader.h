#pragma once

#include <filesystem>

#include "formats/tensor_file.h"
#include "graph/tensor_type.h"

// Only declared, as messages.h is slow to compile.
namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
class TensorProto;
}  // namespace onnx

// The parts of an ONNX file. These throw InputError without naming the file.

namespace flatout::inline onnx {

// Of ONNX's element types.
enum class NumberKind { real, integer, truth, other };
NumberKind number_kind(std::int64_t element_type);

struct OnnxTensor {
  HostTensor tensor;
  bool is_integer = false;
};

// Data in another file must lie in `folder` or below.
OnnxTensor read_onnx_tensor(const ::onnx::TensorProto& tensor, const std::filesystem::path& folder);

class OnnxAttributes {
 public:
  OnnxAttributes(const ::onnx::NodeProto& node, const std::filesystem::path& folder)
      : node_(node), folder_(folder) {}

  bool has(std::string_view name) const { return find(name) != nullptr; }
  std::int64_t whole(std::string_view name, std::int64_t otherwise) const;
  float number(std::string_view name, float otherwise) const;
  std::string text(std::string_view name, const std::string& otherwise) const;
  Shape list(std::string_view name, const Shape& otherwise = {}) const;
  OnnxTensor tensor(std::string_view name, const OnnxTensor& otherwise = {}) const;

 private:
  const ::onnx::AttributeProto* find(std::string_view name) const;

  const ::onnx::NodeProto& node_;
  const std::filesystem::path& folder_;
};

}  // namespace flatout::inline onnx

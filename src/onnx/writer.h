#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/arithmetic.h"
#include "formats/tensor_file.h"
#include "graph/tensor_type.h"
#include "onnx/messages.h"

namespace flatout::inline onnx {

// Appends to an ONNX graph. Its functions return the name of what they added.
class OnnxWriter {
 public:
  using Attribute = std::pair<const char*, std::variant<std::int64_t, float, Shape, const char*>>;

  explicit OnnxWriter(::onnx::GraphProto& graph) : graph_(graph) {}

  // Names that are not given start with this.
  void begin(const std::string& scope) { scope_ = scope; }

  // Returns the output at `position`, and leaves those before it unnamed.
  std::string node(const char* op, const std::vector<std::string>& inputs,
                   const std::vector<Attribute>& attributes = {}, int position = 0);

  std::string reshaped(const std::string& x, const Shape& shape) {
    return node("Reshape", {x, integers(shape)});
  }
  std::string permuted(const std::string& x, const Shape& order) {
    return node("Transpose", {x}, {{"perm", order}});
  }
  std::string sliced(const std::string& x, std::int64_t axis, Range kept) {
    return node("Slice", {x, integers({kept.begin}), integers({kept.end}), integers({axis})});
  }

  std::string floats(const HostTensor& tensor, const std::string& name = "") {
    return constant(name, ::onnx::TensorProto::FLOAT, tensor.shape,
                    std::as_bytes(std::span(tensor.values)));
  }
  std::string integers(const Shape& values) {
    return constant("", ::onnx::TensorProto::INT64, {std::ssize(values)},
                    std::as_bytes(std::span(values)));
  }
  std::string constant(const std::string& name, int type, const Shape& shape,
                       std::span<const std::byte> bytes);

  // The lowest that has every op so far, since older runtimes refuse higher ones.
  int opset() const { return opset_; }
  void need_opset(int version) { opset_ = std::max(opset_, version); }

  // The first dimension is left free.
  static void describe(::onnx::ValueInfoProto& value, const std::string& name, const Shape& shape);

 private:
  std::string fresh_name() { return scope_ + ':' + std::to_string(count_++); }

  ::onnx::GraphProto& graph_;
  std::string scope_;
  int count_ = 0;
  int opset_ = 13;  // the first with per-channel DequantizeLinear
};

}  // namespace flatout::inline onnx

#include "onnx/writer.h"

namespace flatout::inline onnx {

std::string OnnxWriter::node(const char* op, const std::vector<std::string>& inputs,
                             const std::vector<Attribute>& attributes, int position) {
  ::onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(op);
  node.set_name(fresh_name());
  for (const std::string& input : inputs) node.add_input(input);
  for (int index = 0; index <= position; ++index)
    node.add_output(index == position ? node.name() : "");
  for (const auto& [name, value] : attributes) {
    ::onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* whole = std::get_if<std::int64_t>(&value)) {
      attribute.set_type(::onnx::AttributeProto::INT);
      attribute.set_i(*whole);
    } else if (const auto* number = std::get_if<float>(&value)) {
      attribute.set_type(::onnx::AttributeProto::FLOAT);
      attribute.set_f(*number);
    } else if (const auto* text = std::get_if<const char*>(&value)) {
      attribute.set_type(::onnx::AttributeProto::STRING);
      attribute.set_s(*text);
    } else {
      attribute.set_type(::onnx::AttributeProto::INTS);
      for (const std::int64_t item : std::get<Shape>(value)) attribute.add_ints(item);
    }
  }
  return node.name();
}

std::string OnnxWriter::constant(const std::string& name, int type, const Shape& shape,
                                 std::span<const std::byte> bytes) {
  ::onnx::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(name.empty() ? fresh_name() : name);
  tensor.set_data_type(type);
  for (const std::int64_t extent : shape) tensor.add_dims(extent);
  tensor.set_raw_data(bytes.data(), bytes.size());
  return tensor.name();
}

void OnnxWriter::describe(::onnx::ValueInfoProto& value, const std::string& name,
                          const Shape& shape) {
  value.set_name(name);
  ::onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(::onnx::TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const std::int64_t extent : std::span(shape).subspan(1))
    type.mutable_shape()->add_dim()->set_dim_value(extent);
}

}  // namespace flatout::inline onnx

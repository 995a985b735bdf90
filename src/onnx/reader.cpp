#include "onnx/reader.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "formats/element_types.h"
#include "onnx/messages.h"

namespace flatout::inline onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;

void convert(const TensorProto& tensor, const ElementType& type,
             std::span<const std::uint8_t> bytes, std::uint64_t count, std::vector<float>& values) {
  if (bytes.size() < count * type.bytes)
    reject("tensor \"{}\" is cut off; export the model again", tensor.name());
  values.resize(count);
  type.to_floats(bytes.data(), values);
}

void read_external(const TensorProto& tensor, const ElementType& type, const fs::path& folder,
                   std::uint64_t count, std::vector<float>& values) {
  fs::path location;
  std::uint64_t offset = 0;
  for (const auto& entry : tensor.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") location = fs::path(text).lexically_normal();
    if (entry.key() == "offset") std::from_chars(text.data(), text.data() + text.size(), offset);
  }
  if (location.empty() || location.is_absolute() || *location.begin() == "..") {
    reject("tensor \"{}\" lies in \"{}\", outside the model's folder; export the model again",
           tensor.name(), location.string());
  }
  std::error_code ignored;
  if (!fs::is_regular_file(folder / location, ignored))
    reject("its weights lie in {}, which is missing; put that file beside it", location.string());
  const MappedFile file(folder / location);
  convert(tensor, type, file.bytes().subspan(std::min<std::uint64_t>(offset, file.bytes().size())),
          count, values);
}

// Each number holds the 16 bits of one value.
void read_halves(const TensorProto& tensor, const ElementType& type, std::vector<float>& values) {
  const std::vector<std::uint16_t> bits(tensor.int32_data().begin(), tensor.int32_data().end());
  values.resize(bits.size());
  type.to_floats(reinterpret_cast<const std::uint8_t*>(bits.data()), values);
}

}  // namespace

NumberKind number_kind(std::int64_t element_type) {
  switch (element_type) {
    case TensorProto::FLOAT:
    case TensorProto::FLOAT16:
    case TensorProto::BFLOAT16:
    case TensorProto::DOUBLE:
      return NumberKind::real;
    case TensorProto::INT64:
    case TensorProto::INT32:
      return NumberKind::integer;
    case TensorProto::BOOL:
      return NumberKind::truth;
    default:
      return NumberKind::other;
  }
}

OnnxTensor read_onnx_tensor(const TensorProto& tensor, const fs::path& folder) {
  const std::map<int, const char*> names{
      {TensorProto::FLOAT, "F32"},  {TensorProto::FLOAT16, "F16"}, {TensorProto::BFLOAT16, "BF16"},
      {TensorProto::DOUBLE, "F64"}, {TensorProto::INT64, "I64"},   {TensorProto::INT32, "I32"},
      {TensorProto::BOOL, "BOOL"}};
  const auto name = names.find(tensor.data_type());
  if (name == names.end())
    reject("tensor \"{}\" is not of floats; export the model in fp32", tensor.name());
  HostTensor result{{tensor.dims().begin(), tensor.dims().end()}};
  std::uint64_t count = 1;
  for (const std::int64_t extent : result.shape) {
    if (extent < 0 || extent > INT32_MAX || (count *= extent) > INT32_MAX)
      reject("tensor \"{}\" has the impossible shape {}; export the model again", tensor.name(),
             to_string(result.shape));
  }
  const ElementType& type = *find_element_type(name->second);
  const auto take = [&](const auto& numbers) {
    for (const auto number : numbers) result.values.push_back(static_cast<float>(number));
  };
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    read_external(tensor, type, folder, count, result.values);
  } else if (const std::string& raw = tensor.raw_data(); tensor.has_raw_data()) {
    convert(tensor, type, {reinterpret_cast<const std::uint8_t*>(raw.data()), raw.size()}, count,
            result.values);
  } else if (type.bytes == 2) {
    read_halves(tensor, type, result.values);
  } else {
    take(tensor.float_data());
    take(tensor.double_data());
    take(tensor.int64_data());
    if (type.to_integer != nullptr) take(tensor.int32_data());
  }
  if (result.values.size() != count)
    reject("tensor \"{}\" is cut off; export the model again", tensor.name());
  return {std::move(result), number_kind(tensor.data_type()) != NumberKind::real};
}

const ::onnx::AttributeProto* OnnxAttributes::find(std::string_view name) const {
  for (const ::onnx::AttributeProto& attribute : node_.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

std::int64_t OnnxAttributes::whole(std::string_view name, std::int64_t otherwise) const {
  const ::onnx::AttributeProto* attribute = find(name);
  return attribute != nullptr ? attribute->i() : otherwise;
}

float OnnxAttributes::number(std::string_view name, float otherwise) const {
  const ::onnx::AttributeProto* attribute = find(name);
  return attribute != nullptr ? attribute->f() : otherwise;
}

std::string OnnxAttributes::text(std::string_view name, const std::string& otherwise) const {
  const ::onnx::AttributeProto* attribute = find(name);
  return attribute != nullptr ? attribute->s() : otherwise;
}

OnnxTensor OnnxAttributes::tensor(std::string_view name, const OnnxTensor& otherwise) const {
  const ::onnx::AttributeProto* attribute = find(name);
  return attribute != nullptr ? read_onnx_tensor(attribute->t(), folder_) : otherwise;
}

Shape OnnxAttributes::list(std::string_view name, const Shape& otherwise) const {
  const ::onnx::AttributeProto* attribute = find(name);
  return attribute != nullptr ? Shape(attribute->ints().begin(), attribute->ints().end())
                              : otherwise;
}

}  // namespace flatout::inline onnx

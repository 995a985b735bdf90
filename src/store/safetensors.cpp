// The format: the header's length in 8 bytes, a JSON header that gives each tensor's type, shape
// and byte range, and then data that those ranges cover exactly.

#include "store/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "store/damage.h"
#include "store/element_types.h"
#include "store/other_formats.h"
#include "store/stored_shape.h"

namespace flatout {
namespace {

using nlohmann::json;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::size_t kMaxHeaderBytes = 16'000'000;
// The header, a tensor in it, and that tensor's shape.
constexpr int kMaxNesting = 3;
constexpr const char* kMetadataKey = "__metadata__";

struct Entry {
  std::string name;
  const ElementType* type = nullptr;
  std::vector<std::int64_t> shape;
  std::uint64_t elements = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

std::string_view header_text(std::string_view content) {
  if (content.size() <= kLengthBytes) damaged("it has only {} bytes", content.size());
  if (content[kLengthBytes] != '{') damaged("it does not start with a safetensors header");
  std::uint64_t length = 0;
  std::memcpy(&length, content.data(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    damaged("its header claims {} bytes, and the limit is {}", length, kMaxHeaderBytes);
  }
  if (length > content.size() - kLengthBytes) damaged("it is cut off inside its header");
  return content.substr(kLengthBytes, length);
}

// Ahead of the parser, which would build the whole tree first.
void check_nesting(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++i;
    } else if (letter == '}' || letter == ']') {
      --depth;
    } else if ((letter == '{' || letter == '[') && ++depth > kMaxNesting) {
      damaged("its header nests deeper than the limit of {} levels", kMaxNesting);
    }
  }
}

json parse_header(std::string_view text) {
  check_nesting(text);
  json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) damaged("its header is not valid JSON");
  return header;
}

std::map<std::string, std::string> parse_metadata(const json& description) {
  const auto is_text = [](const json& value) { return value.is_string(); };
  if (description.is_null()) return {};
  if (!description.is_object() || !std::all_of(description.begin(), description.end(), is_text)) {
    damaged("its metadata is not a table of strings");
  }
  return description.get<std::map<std::string, std::string>>();
}

std::vector<std::uint64_t> parse_sizes(const std::string& name, const json& description,
                                       const char* key) {
  const auto is_size = [](const json& value) { return value.is_number_unsigned(); };
  const auto list = description.find(key);
  if (list == description.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    damaged("tensor {} has no valid {}", quote(name), key);
  }
  return list->get<std::vector<std::uint64_t>>();
}

Entry parse_entry(const std::string& name, const json& description) {
  const auto dtype = description.find("dtype");
  if (dtype == description.end() || !dtype->is_string()) {
    damaged("tensor {} has no valid dtype", quote(name));
  }
  Entry entry{.name = name, .type = find_element_type(dtype->get<std::string>())};
  if (entry.type == nullptr) {
    damaged("tensor {} has the unsupported type {} (F32, F16, BF16 and F64 work)", quote(name),
            quote(dtype->get<std::string>()));
  }

  const auto shape = parse_sizes(name, description, "shape");
  entry.elements = count_elements(name, shape);
  entry.shape.assign(shape.begin(), shape.end());

  const auto offsets = parse_sizes(name, description, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    damaged("tensor {} has no valid data_offsets", quote(name));
  }
  entry.begin = offsets[0];
  entry.end = offsets[1];
  if (entry.end - entry.begin != entry.elements * entry.type->bytes) {
    damaged("tensor {} has {} bytes, but its shape and type need {}", quote(name),
            entry.end - entry.begin, entry.elements * entry.type->bytes);
  }
  return entry;
}

// Also bounds the memory that reading takes, since no byte can serve two tensors.
void check_coverage(std::vector<Entry>& entries, std::uint64_t data_bytes) {
  std::sort(entries.begin(), entries.end(), [](const Entry& left, const Entry& right) {
    return std::tie(left.begin, left.end) < std::tie(right.begin, right.end);
  });
  std::uint64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin < covered) damaged("tensor {} overlaps another", quote(entry.name));
    if (entry.begin > covered) damaged("there is a gap before tensor {}", quote(entry.name));
    covered = entry.end;
  }
  if (covered > data_bytes) damaged("it is cut off, {} bytes short", covered - data_bytes);
  if (covered < data_bytes) damaged("{} stray bytes follow its last tensor", data_bytes - covered);
}

TensorFile parse_file(std::string_view content) {
  const std::string_view text = header_text(content);
  const std::string_view data = content.substr(kLengthBytes + text.size());
  const json header = parse_header(text);

  TensorFile file;
  std::vector<Entry> entries;
  for (const auto& [name, description] : header.get_ref<const json::object_t&>()) {
    if (name == kMetadataKey) {
      file.metadata = parse_metadata(description);
    } else {
      entries.push_back(parse_entry(name, description));
    }
  }
  check_coverage(entries, data.size());

  for (const Entry& entry : entries) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(data.data()) + entry.begin;
    if (entry.shape.empty() && entry.type->to_integer != nullptr) {
      file.counters[entry.name] = entry.type->to_integer(bytes);
    } else if (entry.name.starts_with(':') && entry.type->name == "U8") {
      file.byte_strings[entry.name] = data.substr(entry.begin, entry.elements);
    } else {
      HostTensor& tensor = file.tensors[entry.name];
      tensor.shape = entry.shape;
      tensor.values.resize(entry.elements);
      entry.type->to_floats(bytes, tensor.values);
    }
  }
  return file;
}

struct Stored {
  const std::string* name;
  const HostTensor* tensor;
  const ElementType* type;
};

std::vector<Stored> widest_first(const TensorFile& file) {
  std::vector<Stored> all;
  for (const auto& [name, tensor] : file.tensors) {
    const auto type = file.stored_types.find(name);
    all.push_back({&name, &tensor,
                   find_element_type(type != file.stored_types.end() ? type->second : "F32")});
  }
  std::ranges::stable_sort(all, std::greater(), [](const Stored& one) { return one.type->bytes; });
  return all;
}

// Wider types come first and the header is padded, which aligns every element for readers that map
// the file.
std::string header_for(const TensorFile& file) {
  json header = json::object();
  if (!file.metadata.empty()) header[kMetadataKey] = file.metadata;
  std::size_t offset = 0;
  const auto add = [&](const std::string& name, std::string_view dtype,
                       const std::vector<std::int64_t>& shape, std::size_t bytes) {
    if (name == kMetadataKey || header.contains(name)) fail("the name {} is taken", quote(name));
    header[name] = {{"dtype", dtype}, {"shape", shape}, {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  };
  for (const auto& [name, value] : file.counters) add(name, "I64", {}, sizeof(value));
  for (const Stored& stored : widest_first(file)) {
    const std::string& name = *stored.name;
    const HostTensor& tensor = *stored.tensor;
    std::size_t elements = 1;
    for (const std::int64_t extent : tensor.shape) elements *= static_cast<std::size_t>(extent);
    if (elements != tensor.values.size()) {
      fail("tensor {} has {} values, but its shape needs {}", quote(name), tensor.values.size(),
           elements);
    }
    add(name, stored.type->name, tensor.shape, elements * stored.type->bytes);
  }
  for (const auto& [name, bytes] : file.byte_strings) {
    add(name, "U8", {std::ssize(bytes)}, bytes.size());
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');
  return text;
}

}  // namespace

TensorFile read_safetensors(const std::filesystem::path& path) {
  const MappedFile file(path);
  const std::string_view content(reinterpret_cast<const char*>(file.bytes().data()),
                                 file.bytes().size());
  try {
    return parse_file(content);
  } catch (const Unusable& reason) {
    const auto explanation = explain_other_format(content);
    if (explanation && !starts_as_safetensors(content)) {
      reject("{} is not a safetensors file: {}", path.string(), *explanation);
    }
    reject("{} is not a usable safetensors file: {}", path.string(), reason.what());
  }
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  const std::string header = header_for(file);
  if (header.size() > kMaxHeaderBytes) {
    reject(
        "cannot write {}: its header would take {} bytes, and the limit is {}; use fewer "
        "classes or shorter names",
        path.string(), header.size(), kMaxHeaderBytes);
  }
  const std::uint64_t length = header.size();
  AtomicFile output(path);
  output.write(&length, kLengthBytes);
  output.write(header.data(), header.size());
  for (const auto& [name, value] : file.counters) output.write(&value, sizeof(value));
  for (const auto& [name, tensor, type] : widest_first(file)) {
    const std::size_t bytes = tensor->values.size() * type->bytes;
    std::vector<std::uint8_t> narrow(type->name == "F32" ? 0 : bytes);
    if (!narrow.empty()) type->from_floats(tensor->values, narrow.data());
    output.write(narrow.empty() ? static_cast<const void*>(tensor->values.data()) : narrow.data(),
                 bytes);
  }
  for (const auto& [name, bytes] : file.byte_strings) output.write(bytes.data(), bytes.size());
  output.commit();
}

}  // namespace flatout

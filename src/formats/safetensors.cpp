// The format: the header's length in 8 bytes, a JSON header that gives each tensor's type, shape
// and byte range, and then data that those ranges cover exactly.

#include "formats/safetensors.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "formats/content_checksum.h"
#include "formats/damage.h"
#include "formats/element_types.h"
#include "formats/other_formats.h"
#include "formats/stored_shape.h"

namespace flatout::inline formats {
namespace {

using nlohmann::json;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::size_t kMaxHeaderBytes = 16'000'000;
// The header, a tensor in it, and that tensor's shape.
constexpr int kMaxNesting = 3;
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumKey = "flatout_checksum";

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
  // The parser takes a zero byte for the end.
  if (!header.is_object() || text.find('\0') != text.npos) damaged("its header is not valid JSON");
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

// Takes the checksum out of the metadata.
void verify(std::map<std::string, std::string>& metadata, const std::vector<Entry>& entries,
            std::string_view data, const MetadataCheck& diagnose) {
  const auto stated = metadata.extract(kChecksumKey);
  if (!stated) return;
  std::vector<RawTensor> tensors;
  for (const Entry& entry : entries) {
    tensors.push_back({entry.name, entry.type->name, entry.shape,
                       data.substr(entry.begin, entry.end - entry.begin)});
  }
  if (stated.mapped() == content_checksum(metadata, tensors)) return;
  if (diagnose) diagnose(metadata);
  throw Unusable(
      "it fails its checksum, so it has changed since flatout wrote it",
      fmt::format(
          "get a fresh copy, or if you edited it on purpose, save it without the metadata entry {}",
          kChecksumKey));
}

TensorFile parse_file(std::string_view content, const MetadataCheck& diagnose) {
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
  verify(file.metadata, entries, data, diagnose);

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

// Wider types come first and the header is padded, which aligns every element for readers that map
// the file. `narrowed` keeps the bytes of the tensors that are not stored as floats.
std::vector<RawTensor> lay_out(const TensorFile& file, std::deque<std::string>& narrowed) {
  std::vector<RawTensor> all;
  for (const auto& [name, value] : file.counters)
    all.push_back({name, "I64", {}, {reinterpret_cast<const char*>(&value), sizeof(value)}});
  for (const auto& [name, tensor] : file.tensors) {
    std::size_t elements = 1;
    for (const std::int64_t extent : tensor.shape) elements *= static_cast<std::size_t>(extent);
    if (elements != tensor.values.size()) {
      fail("tensor {} has {} values, but its shape needs {}", quote(name), tensor.values.size(),
           elements);
    }
    const auto asked = file.stored_types.find(name);
    const ElementType& type =
        *find_element_type(asked != file.stored_types.end() ? asked->second : "F32");
    const char* bytes = reinterpret_cast<const char*>(tensor.values.data());
    if (type.name != "F32") {
      std::string& narrow = narrowed.emplace_back(elements * type.bytes, '\0');
      type.from_floats(tensor.values, reinterpret_cast<std::uint8_t*>(narrow.data()));
      bytes = narrow.data();
    }
    all.push_back({name, type.name, tensor.shape, {bytes, elements * type.bytes}});
  }
  for (const auto& [name, bytes] : file.byte_strings)
    all.push_back({name, "U8", {std::ssize(bytes)}, bytes});
  std::ranges::stable_sort(all, std::greater(),
                           [](const RawTensor& one) { return find_element_type(one.type)->bytes; });
  return all;
}

std::string header_for(std::map<std::string, std::string> metadata,
                       const std::vector<RawTensor>& tensors) {
  const std::string checksum = content_checksum(metadata, tensors);
  metadata[kChecksumKey] = checksum;
  json header{{kMetadataKey, metadata}};
  std::size_t offset = 0;
  for (const RawTensor& tensor : tensors) {
    const std::string name(tensor.name);
    if (header.contains(name)) fail("the name {} is taken", quote(name));
    header[name] = {{"dtype", tensor.type},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');
  return text;
}

}  // namespace

TensorFile read_safetensors(const std::filesystem::path& path, const MetadataCheck& diagnose) {
  const MappedFile file(path);
  const std::string_view content(reinterpret_cast<const char*>(file.bytes().data()),
                                 file.bytes().size());
  try {
    return parse_file(content, diagnose);
  } catch (const Unusable& reason) {
    const auto explanation = explain_other_format(content);
    if (explanation && !starts_as_safetensors(content)) {
      reject("{} is not a safetensors file: {}", path.string(), *explanation);
    }
    reject("{} is not a usable safetensors file: {}", path.string(), reason.what());
  }
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  std::deque<std::string> narrowed;
  const std::vector<RawTensor> tensors = lay_out(file, narrowed);
  const std::string header = header_for(file.metadata, tensors);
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
  for (const RawTensor& tensor : tensors) output.write(tensor.bytes.data(), tensor.bytes.size());
  output.commit();
}

}  // namespace flatout::inline formats

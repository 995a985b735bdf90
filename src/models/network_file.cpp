#include "models/network_file.h"

#include <strings.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "flatout/text.h"
#include "models/built_in.h"
#include "nn/edits.h"
#include "nn/fields.h"

namespace flatout::inline models {
namespace {

constexpr std::int64_t kNetworkFileVersion = 1;
constexpr std::size_t kMostLayers = 2000;

// Names become those of tensors, and --freeze and --lr-factor must be able to list them.
void check_name(const std::string& name, const Fields& fields) {
  const bool plain = name.find_first_of(",=:*?[ ") == std::string::npos &&
                     name.find("..") == std::string::npos && printable(name) == name;
  if (!plain) fields.refuse("name", "a name may not hold a space, \"..\" or any of , = : * ? [");
}

Layer read_layer(const std::string& type, Fields& fields) {
  std::string known;
  for (const LayerType& row : layer_types()) {
    if (row.facts.is_for_time_heads) continue;
    if (dashed(row.name) == dashed(type)) return row.read(fields);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", row.name);
  }
  fields.refuse("type", fmt::format("type is {}, but must be one of {}",
                                    type.empty() ? "missing" : '"' + type + '"', known));
}

Edit read_edit(Fields fields, bool derived, std::map<std::string, int>& unnamed) {
  std::string name = fields.text("name");
  const std::string type = fields.text("type");
  const std::string replace = derived ? fields.text("replace") : "";
  const std::string after = derived ? fields.text("after") : "";
  if (name.empty()) name = replace;
  if (name.empty()) name = fmt::format("{}{}{}", derived ? "new_" : "", type, ++unnamed[type]);
  fields.set_subject(fmt::format("layer \"{}\"", name));
  if (!replace.empty() && !after.empty()) {
    fields.refuse("after", "it has both replace and after, but takes one of them");
  }
  std::vector<std::string> inputs = fields.names("inputs");
  Edit edit{read_layer(type, fields), replace, after};
  check_name(name, fields);
  fields.finish();
  edit.layer.name = std::move(name);
  edit.layer.inputs = std::move(inputs);
  edit.layer.place = fields.place();
  return edit;
}

Edits read_edits(Fields& fields, bool derived, const std::string& source) {
  Edits edits{source};
  if (derived) {
    edits.removed = fields.names("remove");
    edits.removed_place = fields.place("remove");
  }
  const toml::node* layers = fields.find("layer");
  if (layers == nullptr) return edits;
  if (!layers->is_array_of_tables())
    fields.refuse("layer", "start each layer with a line [[layer]]");
  if (layers->as_array()->size() > kMostLayers) {
    fields.refuse("layer", fmt::format("there are {} layers, but the limit is {}",
                                       layers->as_array()->size(), kMostLayers));
  }
  std::map<std::string, int> unnamed;
  for (const toml::node& layer : *layers->as_array()) {
    edits.layers.push_back(read_edit({*layer.as_table(), source}, derived, unnamed));
  }
  return edits;
}

void read_input(Fields& fields, Architecture& network) {
  if (const toml::node* size = fields.find("img-size")) {
    const std::string text =
        size->is_integer() ? std::to_string(size->as_integer()->get()) : fields.text("img-size");
    try {
      network.size = parse_image_size(text);
    } catch (const InputError& error) {
      fields.refuse("img-size", error.what());
    }
  }
  if (network.photo_preprocessing || fields.find("channels") == nullptr) return;
  network.channels = fields.whole("channels", 1, 3);
  if (network.channels == 2) fields.refuse("channels", "channels is 2, but must be 1 or 3");
}

}  // namespace

bool is_network_file(const std::filesystem::path& path) {
  return strcasecmp(path.extension().c_str(), ".toml") == 0;
}

ArchitecturePtr read_network_file(const std::filesystem::path& path) {
  return parse_network(read_toml_text(path), valid_utf8(path.stem().string()), path.string());
}

ArchitecturePtr parse_network(const std::string& text, const std::string& name,
                              const std::string& source) {
  const toml::table table = parse_toml(text, source);
  check_version(table, kNetworkFileVersion, "network file", source);
  Fields fields(table, source);
  fields.find("version");
  const std::string base_name = fields.text("base");
  const ArchitecturePtr base = find_built_in(base_name);
  if (!base && fields.find("base") != nullptr) {
    fields.refuse("base",
                  fmt::format("base is \"{}\", but must be a network that `flatout models` lists",
                              base_name));
  }
  Architecture network = base ? *base : Architecture();
  network.name = name;
  network.text = text;
  read_input(fields, network);
  const Edits edits = read_edits(fields, base != nullptr, source);
  fields.finish();

  network.make = [edits, base](const Preprocessing& input, int classes, const Variant& variant) {
    return apply(edits, base ? base->make(input, classes, variant) : Network(), classes);
  };
  // A head that does not follow the classes fixes their number.
  constexpr int kNoClasses = 0;
  if (!base) {
    const Network layers = network.make({}, kNoClasses, {});
    const auto* head = layers.back().kind.as<LinearLayer>();
    if (head != nullptr && head->outputs != kNoClasses) network.classes = head->outputs;
  }
  return std::make_shared<Architecture>(std::move(network));
}

}  // namespace flatout::inline models

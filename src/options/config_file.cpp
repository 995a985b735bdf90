#include "options/config_file.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "flatout/fields.h"
#include "flatout/text.h"
#include "formats/toml_text.h"
#include "model_io/open_model.h"

namespace flatout::inline options {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kVersion = 1;

enum class PathStyle { native, any };

void anchor_paths(TrainOptions& options, const fs::path& folder, PathStyle path_style) {
  const auto anchor = [&](std::string& path) {
    if (path.empty()) return;
    // A backslash can be part of a name, but is far more often from Windows.
    std::error_code ignored;
    if (!fs::exists(folder / path, ignored) && path_style == PathStyle::any) {
      std::ranges::replace(path, '\\', '/');
    }
    path = (folder / path).lexically_normal().string();
  };
  for (std::string* path : {&options.data, &options.val, &options.test, &options.reading.images,
                            &options.classes, &options.out}) {
    anchor(*path);
  }
  for (std::string* model : {&options.model, &options.pretrained}) {
    const bool word = *model == "auto" || *model == "yes" || *model == "no";
    if (!word && !is_published_name(*model) && find_built_in(*model) == nullptr) anchor(*model);
  }
}

template <class T>
void write_key(std::string& text, const char* key, const T& value) {
  text += fmt::format("{} = {}\n", key, value);
}

void write_key(std::string& text, const char* key, const std::string& value) {
  if (value.empty()) return;
  std::ostringstream quoted;
  quoted << toml::toml_formatter(toml::value<std::string>(valid_utf8(value)),
                                 toml::format_flags::allow_unicode_strings);
  text += fmt::format("{} = {}\n", key, quoted.str());
}

template <class T>
void write_key(std::string& text, const char* key, const std::optional<T>& value) {
  if (value) write_key(text, key, *value);
}

// Each returns what it wanted if the node is something else.
template <class T>
const char* read_value(const toml::node& node, T& value) {
  const bool flag = std::is_same_v<T, bool>;
  const std::optional<T> found = node.is_boolean() == flag ? node.value<T>() : std::nullopt;
  if (found) value = *found;
  if (found) return nullptr;
  if (flag) return "true or false";
  return std::is_integral_v<T> ? "a whole number" : "a number";
}

// Lists and tables become what the flag takes: "a,b" and "a=1,b=2".
const char* read_value(const toml::node& node, std::string& value);

const char* append_item(const toml::node& node, const std::string& key, std::string& list) {
  std::string item;
  if (!node.is_value() || read_value(node, item) != nullptr) {
    return "a flat list or table; put quotes around keys that have dots";
  }
  list += (list.empty() ? "" : ",") + (key.empty() ? "" : key + '=') + item;
  return nullptr;
}

const char* read_value(const toml::node& node, std::string& value) {
  value.clear();
  if (const auto* list = node.as_array()) {
    for (const toml::node& item : *list) {
      if (const char* wanted = append_item(item, "", value)) return wanted;
    }
  } else if (const auto* table = node.as_table()) {
    for (const auto& [key, item] : *table) {
      if (const char* wanted = append_item(item, std::string(key.str()), value)) return wanted;
    }
  } else if (const auto* text = node.as_string()) {
    value = text->get();
  } else if (const auto* whole = node.as_integer()) {
    value = std::to_string(whole->get());
  } else if (const auto* number = node.as_floating_point()) {
    value = fmt::format("{}", number->get());
  } else if (const auto* flag = node.as_boolean()) {
    value = flag->get() ? "yes" : "no";
  } else {
    return "text in quotes";
  }
  return nullptr;
}

template <class T>
const char* read_value(const toml::node& node, std::optional<T>& value) {
  if (node.value<std::string>() == "auto") return nullptr;
  return read_value(node, value.emplace());
}

}  // namespace

std::string config_text(TrainOptions options) {
  options.out.clear();  // a run that repeats this one needs a folder of its own
  anchor_paths(options, fs::current_path(), PathStyle::native);
  std::string text = "# To repeat this run: flatout train --config THIS_FILE\n";
  write_key(text, "version", kVersion);
  for_each_field(options, [&](const char* key, const auto& value, const char* /*help*/) {
    write_key(text, key, value);
  });
  return text;
}

}  // namespace flatout::inline options

namespace flatout {

TrainOptions read_train_config(const std::string& path) {
  const toml::table table = parse_toml(read_toml_text(path), path);
  check_version(table, kVersion, "configuration", path);
  TrainOptions options;
  for (const auto& entry : table) {
    const toml::node& node = entry.second;
    const std::string name = dashed(entry.first.str());
    bool known = name == "version";
    for_each_field(options, [&](const char* key, auto& value, const char* /*help*/) {
      if (name != key) return;
      known = true;
      if (const char* wanted = read_value(node, value)) {
        reject("{}, line {}: {} must be {}", path, node.source().begin.line, key, wanted);
      }
    });
    if (name == "layer" || name == "base") {
      reject("{} is a network file; give it to --model, not --config", path);
    }
    if (!known) {
      reject("{}, line {}: there is no setting \"{}\"; `flatout train --help` lists them", path,
             node.source().begin.line, entry.first.str());
    }
  }
  anchor_paths(options, fs::path(path).parent_path(), PathStyle::any);
  options.config = path;
  return options;
}

}  // namespace flatout

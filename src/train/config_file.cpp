#include "train/config_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/error.h"

#include "base/text.h"
#include "data/sources/text_file.h"
#include "models/built_in.h"
#include "train/option_fields.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kVersion = 1;
constexpr std::size_t kLargestConfig = 64 << 10;

template <class Visit>
void for_each_key(TrainOptions& options, const Visit& visit) {
  visit("data", options.data, "");
  visit("pretrained", options.pretrained, "");
  visit("out", options.out, "");
  for_each_field(options, visit);
  for_each_field(options.loading, visit);
  for_each_field(options.augmentation, visit);
  for_each_field(options.compute, visit);
}

void anchor_paths(TrainOptions& options, const fs::path& folder) {
  const auto anchor = [&](std::string& path) {
    if (!path.empty()) path = (folder / path).lexically_normal().string();
  };
  for (std::string* path : {&options.data, &options.val, &options.classes, &options.out}) {
    anchor(*path);
  }
  for (std::string* model : {&options.model, &options.pretrained}) {
    const bool word = *model == "auto" || *model == "yes" || *model == "no";
    if (!word && !model->starts_with("hf:") && find_built_in(*model) == nullptr) anchor(*model);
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

const char* read_value(const toml::node& node, std::string& value) {
  if (const auto* text = node.as_string()) {
    value = text->get();
  } else if (const auto* number = node.as_integer()) {
    value = std::to_string(number->get());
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

toml::table parse(const std::string& path) {
  const std::string text = as_utf8(read_text_file(path, kLargestConfig));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    reject(
        "{}, line {}: {}; write each setting as key = value, with text in quotes (single quotes "
        "if it has backslashes)",
        path, error.source().begin.line, error.description());
  }
}

}  // namespace

std::string config_text(TrainOptions options) {
  options.out.clear();  // a run that repeats this one needs a folder of its own
  anchor_paths(options, fs::current_path());
  std::string text = "# To repeat this run: flatout train --config THIS_FILE\n";
  write_key(text, "version", kVersion);
  for_each_key(options, [&](const char* key, const auto& value, const char* /*help*/) {
    write_key(text, key, value);
  });
  return text;
}

TrainOptions read_train_config(const std::string& path) {
  const toml::table table = parse(path);
  if (const toml::node* version = table.get("version");
      version != nullptr && version->value<std::int64_t>() != kVersion) {
    reject("{} has configuration version {}, but this flatout reads version {}; upgrade flatout",
           path, version->value_or(std::int64_t{0}), kVersion);
  }
  TrainOptions options;
  for (const auto& entry : table) {
    const toml::node& node = entry.second;
    std::string name(entry.first.str());
    std::replace(name.begin(), name.end(), '_', '-');
    bool known = name == "version";
    for_each_key(options, [&](const char* key, auto& value, const char* /*help*/) {
      if (name != key) return;
      known = true;
      if (const char* wanted = read_value(node, value)) {
        reject("{}, line {}: {} must be {}", path, node.source().begin.line, key, wanted);
      }
    });
    if (!known) {
      reject("{}, line {}: there is no setting \"{}\"; `flatout train --help` lists them", path,
             node.source().begin.line, entry.first.str());
    }
  }
  anchor_paths(options, fs::path(path).parent_path());
  return options;
}

}  // namespace flatout

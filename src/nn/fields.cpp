#include "nn/fields.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"

namespace flatout::inline nn {

const toml::node* Fields::lookup(std::string_view key) const {
  for (const auto& [name, node] : table_) {
    if (dashed(name.str()) == key) return &node;
  }
  return nullptr;
}

std::string Fields::place(const char* key) const {
  const toml::node* node = lookup(dashed(key));
  return fmt::format("{}, line {}", source_,
                     (node != nullptr ? *node : table_).source().begin.line);
}

void Fields::refuse(const char* key, const std::string& problem) const {
  reject("{}: {}{}{}", place(key), subject_, subject_.empty() ? "" : ": ", problem);
}

void Fields::refuse_value(const char* key, const std::string& wanted) const {
  constexpr std::size_t kLongestQuote = 60;
  std::ostringstream found;
  if (const toml::node* node = lookup(key)) {
    found << toml::toml_formatter(*node, toml::format_flags::allow_unicode_strings);
  } else {
    found << "missing";
  }
  refuse(key, fmt::format("{} is {}, but must be {}", key, found.str().substr(0, kLongestQuote),
                          wanted));
}

const toml::node* Fields::find(const char* key) {
  if (std::ranges::find(asked_, key) == asked_.end()) asked_.emplace_back(key);
  return lookup(key);
}

bool Fields::is_word(const char* key, std::string_view word) {
  const toml::node* node = find(key);
  return node != nullptr && node->value<std::string_view>() == word;
}

int Fields::whole(const char* key, int least, int most, std::optional<int> fallback) {
  const toml::node* node = find(key);
  if (node == nullptr && fallback) return *fallback;
  const std::int64_t value = node != nullptr && node->is_integer() ? node->as_integer()->get() : -1;
  if (value < least || value > most) {
    refuse_value(key, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int>(value);
}

float Fields::number(const char* key, double least, double most, float fallback) {
  const toml::node* node = find(key);
  if (node == nullptr) return fallback;
  const std::optional<double> value = node->value<double>();
  if (!node->is_number() || !(value >= least && value <= most)) {
    refuse_value(key, fmt::format("a number from {} to {}", least, most));
  }
  return static_cast<float>(*value);
}

bool Fields::flag(const char* key, bool fallback) {
  const toml::node* node = find(key);
  if (node != nullptr && !node->is_boolean()) refuse_value(key, "true or false");
  return node != nullptr ? node->as_boolean()->get() : fallback;
}

std::string Fields::text(const char* key) {
  const toml::node* node = find(key);
  if (node != nullptr && !node->is_string()) refuse_value(key, "text in quotes");
  return node != nullptr ? node->as_string()->get() : "";
}

int Fields::choice(const char* key, const std::vector<std::string_view>& words) {
  const toml::node* node = find(key);
  if (node == nullptr) return 0;
  const auto found = std::ranges::find(words, node->value_or(std::string_view()));
  if (found == words.end()) refuse_value(key, fmt::format("\"{}\"", fmt::join(words, "\" or \"")));
  return static_cast<int>(found - words.begin());
}

std::vector<std::string> Fields::names(const char* key) {
  const toml::node* node = find(key);
  if (node == nullptr) return {};
  if (node->is_string()) return {text(key)};
  const toml::array* list = node->as_array();
  if (list == nullptr || !(list->empty() || list->is_homogeneous(toml::node_type::string))) {
    refuse_value(key, R"(a list of layer names, such as ["a", "b"])");
  }
  std::vector<std::string> found;
  for (const toml::node& item : *list) found.push_back(item.as_string()->get());
  return found;
}

void Fields::finish() const {
  for (const auto& entry : table_) {
    const std::string key(entry.first.str());
    if (std::ranges::find(asked_, dashed(key)) != asked_.end()) continue;
    refuse(key.c_str(), fmt::format("there is no key \"{}\" here; the keys are {}", key,
                                    fmt::join(asked_, ", ")));
  }
}

}  // namespace flatout::inline nn

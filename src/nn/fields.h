#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/toml_text.h"

namespace flatout::inline nn {

// Reads the keys of one TOML table. Errors name the file, the line and the table's subject.
class Fields {
 public:
  Fields(const toml::table& table, std::string source)
      : table_(table), source_(std::move(source)) {}

  void set_subject(std::string subject) { subject_ = std::move(subject); }
  // "net.toml, line 7": the line of `key`, or else of the table.
  std::string place(const char* key = "") const;
  [[noreturn]] void refuse(const char* key, const std::string& problem) const;

  // Null if absent.
  const toml::node* find(const char* key);
  // Whether the key holds exactly this text.
  bool is_word(const char* key, std::string_view word);

  // Without a fallback, the key is required.
  int whole(const char* key, int least, int most, std::optional<int> fallback = {});
  float number(const char* key, double least, double most, float fallback);
  bool flag(const char* key, bool fallback);
  // Empty if absent.
  std::string text(const char* key);
  // The position of the key's text among `words`; 0 if it is absent.
  int choice(const char* key, const std::vector<std::string_view>& words);
  // One text, or a list of them.
  std::vector<std::string> names(const char* key);

  // Refuses any key that nobody has asked for.
  void finish() const;

 private:
  const toml::node* lookup(std::string_view key) const;
  [[noreturn]] void refuse_value(const char* key, const std::string& wanted) const;

  const toml::table& table_;
  std::string source_;
  std::string subject_;
  std::vector<std::string_view> asked_;
};

}  // namespace flatout::inline nn

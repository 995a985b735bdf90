#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "image/image_size.h"

// What the readers of other programs' JSON files share. All but the first are for use in its
// `read`.

namespace flatout::inline model_io {

// Throws InputError, naming `source`, if the file is damaged or `read` rejects it.
void read_config_file(const std::filesystem::path& path, const std::string& source,
                      const std::function<void(const nlohmann::json&)>& read);

// `defaults`, overridden by each of `settings` that is not null.
nlohmann::json with_defaults(const nlohmann::json& settings, nlohmann::json defaults);

// Gathers the settings that flatout does not implement, so that one message names them all.
class RefusedSettings {
 public:
  // A null value counts as left out.
  void unless_among(const std::string& key, const nlohmann::json& value,
                    const nlohmann::json& allowed);
  // Checks each setting against its list in `allowed`. One that has no list and is not `harmless`
  // is refused, since the tensors need not show what it does.
  void check_all(const nlohmann::json& settings, const nlohmann::json& allowed,
                 const std::set<std::string>& harmless);
  void reject_if_any() const;

 private:
  std::set<std::string> refused_;
};

// One number, or the height and the width in a list or a dictionary.
ImageSize read_size(const nlohmann::json& size);

// A list, or a dictionary whose keys are the outputs' numbers as text.
std::map<std::int64_t, std::string> read_labels(const nlohmann::json& names, const char* role);

}  // namespace flatout::inline model_io

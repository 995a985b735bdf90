#include "model_io/config_keys.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "models/metadata.h"

namespace flatout::inline model_io {
namespace {

using nlohmann::json;

constexpr std::size_t kLargestFile = 16 << 20;
constexpr std::size_t kLongestQuote = 60;

int read_side(const json& value) {
  constexpr int kLargestSide = 8192;
  const auto side = value.get<double>();
  if (side < 1 || side > kLargestSide)
    reject("its image size is {}, but must be from 1 to {}", side, kLargestSide);
  return static_cast<int>(side);
}

}  // namespace

void read_config_file(const std::filesystem::path& path, const std::string& source,
                      const std::function<void(const json&)>& read) {
  read_json(read_file(path, kLargestFile), source,
            "choose another model, or export this one to ONNX and give that file", read);
}

json with_defaults(const json& settings, json defaults) {
  for (const auto& [key, value] : settings.get_ref<const json::object_t&>()) {
    if (!value.is_null()) defaults[key] = value;
  }
  return defaults;
}

void RefusedSettings::unless_among(const std::string& key, const json& value, const json& allowed) {
  if (value.is_null() || std::find(allowed.begin(), allowed.end(), value) != allowed.end()) return;
  refused_.insert(key.substr(0, kLongestQuote) + '=' +
                  value.dump(-1, ' ', true).substr(0, kLongestQuote));
}

void RefusedSettings::check_all(const json& settings, const json& allowed,
                                const std::set<std::string>& harmless) {
  for (const auto& [key, value] : settings.get_ref<const json::object_t&>()) {
    // transformers keeps its own records under such keys.
    if (key.starts_with('_') || harmless.contains(key)) continue;
    unless_among(key, value, allowed.value(key, json::array()));
  }
}

void RefusedSettings::reject_if_any() const {
  if (refused_.empty()) return;
  const std::vector<std::string> listed(
      refused_.begin(),
      std::next(refused_.begin(), std::min<std::ptrdiff_t>(std::ssize(refused_), 8)));
  reject("it sets {}, which flatout does not implement", fmt::join(listed, ", "));
}

ImageSize read_size(const json& size) {
  if (size.is_object()) return {read_side(size.at("height")), read_side(size.at("width"))};
  if (size.is_array()) return {read_side(size.at(0)), read_side(size.at(1))};
  return {read_side(size), read_side(size)};
}

std::map<std::int64_t, std::string> read_labels(const json& names, const char* role) {
  std::map<std::int64_t, std::string> labels;
  for (const auto& entry : names.items()) {
    const std::string& key = entry.key();
    const json& name = entry.value();
    std::int64_t output = -1;
    const char* end = std::from_chars(key.data(), key.data() + key.size(), output).ptr;
    if (output < 0 || end != key.data() + key.size() ||
        !labels.emplace(output, name.is_number() ? name.dump() : name.get<std::string>()).second) {
      reject("its {} has the key \"{}\", but each must be the number of one output", role,
             key.substr(0, kLongestQuote));
    }
  }
  return labels;
}

}  // namespace flatout::inline model_io

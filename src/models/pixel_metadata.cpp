#include "models/pixel_metadata.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"

namespace flatout::inline models {
namespace {

using nlohmann::json;

constexpr const char* kRuleKey = "pixels";
constexpr const char* kRestKey = "then";

}  // namespace

void add_pixel_rule(const PixelRule& rule, json& preprocessing) {
  if (rule.legacy && !rule.is_settled()) return;
  json& stored = preprocessing[kRuleKey] = json::object();
  if (!rule.bands.empty()) stored["bands"] = rule.bands;
  if (rule.range) stored["range"] = {rule.range->black, rule.range->white};
  if (rule.alpha) stored["alpha"] = flags_of(rule).alpha;
  if (rule.legacy) stored["legacy"] = true;
}

PixelRule pixel_rule_in(const json& preprocessing) {
  if (!preprocessing.contains(kRuleKey)) return {.legacy = true};
  const json& stored = preprocessing.at(kRuleKey);
  const auto numbers = [&](const char* key) {
    return fmt::format("{}", fmt::join(stored.value(key, std::vector<double>()), ","));
  };
  const PixelFlags flags{numbers("bands"), numbers("range"), stored.value("alpha", "")};
  const bool legacy = stored.value("legacy", false);
  try {
    return overridden({.legacy = legacy}, flags);
  } catch (const InputError&) {
    reject("its pixel rule makes no sense");
  }
}

json nest_if_ruled(json preprocessing) {
  if (!pixel_rule_in(preprocessing).is_settled()) return preprocessing;
  const json rule = preprocessing.at(kRuleKey);
  preprocessing.erase(kRuleKey);
  return {{kRuleKey, rule}, {kRestKey, preprocessing}};
}

json unnested(const json& preprocessing) {
  if (!preprocessing.contains(kRestKey)) return preprocessing;
  json whole = preprocessing.at(kRestKey);
  whole[kRuleKey] = preprocessing.at(kRuleKey);
  return whole;
}

}  // namespace flatout::inline models

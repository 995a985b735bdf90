#include "models/pixel_metadata.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"

namespace flatout {
namespace {

using nlohmann::json;

constexpr const char* kRuleKey = "pixels";
constexpr const char* kRestKey = "then";

}  // namespace

void add_pixel_rule(const PixelRule& rule, json& recipe) {
  if (rule.legacy && !rule.is_settled()) return;
  json& stored = recipe[kRuleKey] = json::object();
  if (!rule.bands.empty()) stored["bands"] = rule.bands;
  if (rule.range) stored["range"] = {rule.range->black, rule.range->white};
  if (rule.alpha) stored["alpha"] = flags_of(rule).alpha;
  if (rule.legacy) stored["legacy"] = true;
}

PixelRule pixel_rule_in(const json& recipe) {
  if (!recipe.contains(kRuleKey)) return {.legacy = true};
  const json& stored = recipe.at(kRuleKey);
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

json nest_if_ruled(json recipe) {
  if (!pixel_rule_in(recipe).is_settled()) return recipe;
  const json rule = recipe.at(kRuleKey);
  recipe.erase(kRuleKey);
  return {{kRuleKey, rule}, {kRestKey, recipe}};
}

json unnested(const json& recipe) {
  if (!recipe.contains(kRestKey)) return recipe;
  json whole = recipe.at(kRestKey);
  whole[kRuleKey] = recipe.at(kRuleKey);
  return whole;
}

}  // namespace flatout

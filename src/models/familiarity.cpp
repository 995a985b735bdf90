#include "models/familiarity.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "models/metadata.h"

namespace flatout::inline models {

float Familiarity::nearness(std::span<const float> features) const {
  const auto product_with = [&](const float* other) {
    return std::transform_reduce(features.begin(), features.end(), other, 0.0F);
  };
  float best = -INFINITY;
  for (std::size_t first = 0; first < centres.size(); first += width)
    best = std::max(best, product_with(&centres[first]));
  const float length = std::sqrt(product_with(features.data()));
  return length > 0 ? best / (kLength * length) : 0;
}

std::string to_text(const Familiarity& familiarity) {
  const std::vector<int> centres(familiarity.centres.begin(), familiarity.centres.end());
  return nlohmann::json{{"threshold", familiarity.threshold}, {"centres", centres}}.dump();
}

Familiarity read_familiarity(const std::string& text, std::int64_t width,
                             const std::string& source) {
  Familiarity found{width};
  read_json(text, source, "get a fresh copy", [&](const nlohmann::json& stored) {
    const auto within = [](const nlohmann::json& value, double most) {
      const auto number = value.get<double>();
      if (!(std::abs(number) <= most)) reject("its rule for unknown images is out of range");
      return static_cast<float>(number);
    };
    found.threshold = within(stored.at("threshold"), 1);
    for (const nlohmann::json& value : stored.at("centres"))
      found.centres.push_back(within(value, Familiarity::kLength));
    if (width == 0 || found.centres.size() % width != 0)
      reject("its rule for unknown images does not fit its network");
  });
  return found;
}

}  // namespace flatout::inline models

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace flatout::inline models {

// Where a model's training images lie among the features that its last layer reads. An image that
// is near none of the centres is unknown.
struct Familiarity {
  // Centres have this length, so that whole numbers describe them well.
  static constexpr float kLength = 1000;

  std::int64_t width = 0;
  std::vector<float> centres;  // [centre][width]; empty if the model cannot tell
  float threshold = 0;

  bool empty() const { return centres.empty(); }
  // The cosine to the nearest centre.
  float nearness(std::span<const float> features) const;
  bool is_unknown(std::span<const float> features) const { return nearness(features) < threshold; }
};

std::string to_text(const Familiarity& familiarity);
// Throws InputError, naming `source`, unless it is whole and of that width.
Familiarity read_familiarity(const std::string& text, std::int64_t width,
                             const std::string& source);

}  // namespace flatout::inline models

#pragma once

#include <span>
#include <vector>

#include "features/feature_table.h"
#include "models/model.h"

namespace flatout::inline features {

struct LabelledFeatures {
  std::int64_t width = 0;
  std::vector<FeatureTable::Row> rows;
  std::vector<float> values;  // [rows][width], each of length 1

  void add(const FeatureTable::Row& row, std::span<const float> features);
  std::span<const float> of(std::size_t row) const {
    return std::span(values).subspan(row * width, width);
  }
};

// Scales it to a length of 1, unless it is all zeros.
void normalise(std::span<float> features);

// Enough of each class to find its centres.
LabelledFeatures some_features_of(const FeatureTable& table, int classes);

// Not for clips, nor where the centres would take too much room in the model file.
bool can_learn_familiarity(const ModelSpec& spec);

// A few centres for each class, and the threshold that 97% of new images of these classes reach.
// It is found on `held_out` or, if those are too few, by cross-validation.
Familiarity learn_familiarity(const LabelledFeatures& training,
                              const LabelledFeatures& held_out = {});

}  // namespace flatout::inline features

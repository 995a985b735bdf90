#pragma once

#include <optional>
#include <string>
#include <vector>

#include "features/feature_table.h"
#include "models/model.h"

namespace flatout::inline features {

// A linear layer from features to class scores.
struct Head {
  std::vector<float> weights;  // [classes][features]
  std::vector<float> biases;

  // [rows][classes]
  std::vector<float> scores(const FeatureTable& table, const Rows& rows) const;
};

// The layer whose output the head reads. Unset unless the head is one linear layer with a bias, on
// a vector of features.
std::optional<std::string> feature_layer(const ModelSpec& spec);
// The layer whose output is stored: that one or, for clips, the one that has it for each frame.
std::optional<std::string> stored_layer(const ModelSpec& spec);

// These two are for a model that has a stored layer, and concern its last layer.
Head head_of(const Model& model);
void put_head(const Head& head, Model& model);
// Multiplies the scores of a model whose last layer is linear.
void sharpen(Model& model, double sharpness);

}  // namespace flatout::inline features

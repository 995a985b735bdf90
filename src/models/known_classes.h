#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/model.h"

// Carries the rows of a model's last layer over to a new table of classes.
namespace flatout::inline models {

struct KnownClasses {
  std::vector<ClassLabel> classes;
  Weights tensors;  // each with a row for each class
};

KnownClasses known_classes(const Model& model);

// For a model that lacks those tensors. New classes get zeros. Returns how many classes are known;
// if none is, or the layer has changed in another way, the model stays as it is.
int restore_known_classes(const KnownClasses& known, Model& model);

}  // namespace flatout::inline models

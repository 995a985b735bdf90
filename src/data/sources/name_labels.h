#pragma once

#include "data/sources/homes.h"

namespace flatout::inline data {

// Takes the classes from the files' names by --label-pattern.
Dataset open_by_pattern(const Folder& root, const Homes& homes, Opening& opening);

// The same for names that are all a word and a number, such as "cat.17.jpg". Empty if the training
// images are named otherwise.
Dataset open_by_numbered_names(const Homes& homes, Opening& opening);

}  // namespace flatout::inline data

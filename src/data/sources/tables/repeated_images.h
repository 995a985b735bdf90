#pragma once

#include "data/sources/tables/listed_images.h"

// Tables that list an image in several rows.
namespace flatout::inline data {

bool repeats_images(const ListedImages& listed);

// Where the table has a row for each label, leaves one row for each image, with the set of its
// labels. Rejects a few images with two labels, which are more likely a slip.
void join_rows_of_images(ListedImages& listed, std::optional<bool> multi_label);

}  // namespace flatout::inline data

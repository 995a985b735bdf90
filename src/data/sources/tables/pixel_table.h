#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/sources/tables/table_shape.h"

namespace flatout::inline data {

// True for a table with an image in each row: a column for each pixel, or one cell with them all.
bool is_pixel_table(const TableText& table);

// Holds the images in memory. The parts come from the files' names or from a split column.
Dataset open_pixel_tables(const std::vector<std::string>& paths, Opening& opening);

}  // namespace flatout::inline data

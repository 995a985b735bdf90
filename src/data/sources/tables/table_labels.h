#pragma once

#include "data/sources/homes.h"
#include "data/sources/tables/found_tables.h"

namespace flatout::inline data {

// The data set that the tables found in a folder describe; empty if none has labels. Rejects
// tables that allow several readings.
Dataset open_by_tables(FoundTables& found, const Homes& homes, Opening& opening);

}  // namespace flatout::inline data

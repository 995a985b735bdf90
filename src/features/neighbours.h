#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "base/context.h"
#include "features/feature_table.h"

namespace flatout::inline features {

// A row of some table, which must outlive it.
struct TableRow {
  const FeatureTable* table;
  std::uint32_t place;

  const FeatureTable::Row& row() const { return table->rows[place]; }
};
std::vector<TableRow> rows_of(const std::vector<const FeatureTable*>& tables);

struct Neighbour {
  float distance = INFINITY;  // 1 less the cosine; it stays infinite where there are too few
  std::uint32_t place = 0;    // among the candidates
};
constexpr std::size_t kNeighbours = 16;
using Neighbours = std::array<Neighbour, kNeighbours>;  // the nearest first

// For each query, its nearest candidates other than itself. The search is exact, but goes block by
// block, so its memory grows with the number of rows and not with that of the pairs.
std::vector<Neighbours> nearest_neighbours(const std::vector<TableRow>& queries,
                                           const std::vector<TableRow>& candidates,
                                           Context context);

}  // namespace flatout::inline features

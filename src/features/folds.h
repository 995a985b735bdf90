#pragma once

#include <cstdint>
#include <vector>

#include "data/samples.h"
#include "features/feature_table.h"

namespace flatout::inline features {

struct Fold {
  Rows training;
  Rows held_out;
};

// Deals `rows` of `all` into so many parts, and holds out each in turn. A unit stays whole, and
// each class is spread evenly. With too few units, some folds hold out nothing.
std::vector<Fold> make_folds(const std::vector<FeatureTable::Row>& all, const Rows& rows, int count,
                             std::uint64_t seed);

FeatureTable::Row row_of(const Samples& samples, std::uint32_t sample);

}  // namespace flatout::inline features

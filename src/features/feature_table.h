#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "data/feature_store.h"
#include "data/samples.h"

namespace flatout::inline features {

// Places in a FeatureTable.
using Rows = std::vector<std::uint32_t>;

// The features of the readable images among some samples. The classes take turns, so the first
// rows are a fair selection of all.
struct FeatureTable {
  struct Row {
    std::uint32_t sample = 0;
    int label = 0;
    std::uint64_t key = 0;   // of its content
    std::uint64_t unit = 0;  // the same for copies, and for the images of a group
  };

  std::shared_ptr<const FeatureStore> store;
  std::vector<Row> rows;
  Samples samples;  // those that the rows count in

  std::int64_t width() const { return store->width(); }
  void read(std::uint32_t row, float* features) const { store->read(rows[row].key, features); }
  Rows all() const {
    Rows places(rows.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
};

}  // namespace flatout::inline features

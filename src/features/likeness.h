#pragma once

#include <vector>

#include "features/neighbours.h"
#include "report/pictures.h"

namespace flatout::inline features {

// One image of a data set.
struct ImageRef {
  Samples samples;  // of its part
  FeatureTable::Row row;
  int part = 0;  // its table's place in the call

  std::string name() const { return samples.name(row.sample); }
};

// One for each, in their order.
std::vector<Picture> pictures_of(const std::vector<ImageRef>& images, const Preprocessing& view,
                                 ThreadPool& pool);

struct Likeness {
  struct Outlier {
    ImageRef image;
    double distance = 0;
  };

  // Groups of images that show the same picture, though perhaps resized, cropped a little, mirrored
  // or saved again.
  std::vector<std::vector<ImageRef>> near_copies;
  std::vector<Outlier> outliers;  // the farthest from all others first
};

// Over the parts of one data set, whose features a network with this input has made.
Likeness find_likeness(const std::vector<const FeatureTable*>& parts, const Preprocessing& input,
                       Context context);

// Gives near-copies one unit, so that cross-validation does not test on one what it learned from
// another.
void join_units(const Likeness& likeness, FeatureTable& table);

}  // namespace flatout::inline features

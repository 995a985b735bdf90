#pragma once

#include <map>
#include <vector>

#include "data/sources/folder_tree.h"

namespace flatout::inline data {

// A folder whose children are the classes, if it has any: what is left when parts are told apart
// and wrappers are passed.
struct Home {
  Folder* folder;
  std::vector<Folder*> classes;
};

// Where each part of a data set lies. Data without parts lies under `Part::none`.
struct Homes {
  std::map<Part, std::vector<Home>> parts;
  // Folders that are left out, with the reason.
  std::vector<std::pair<const Folder*, const char*>> aside;
  // Why the folders cannot be trusted to be the classes; empty if they can.
  std::string doubt;

  // Those of the training part, or else of the only one.
  const std::vector<Home>& main() const;
  bool has_classes(Part part) const;
};

Homes find_homes(Folder& root, const Opening& opening);

}  // namespace flatout::inline data

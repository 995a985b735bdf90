#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/tables/listed_images.h"
#include "data/sources/tables/name_finder.h"

namespace flatout::inline data {

// A table in a data set that names its images.
struct FoundTable {
  std::string path;
  Part part;  // by its name or its folder
  std::shared_ptr<NameFinder> finder;
  TableShape shape;
  TableText text;
  LabelColumns columns;

  // Reads the whole table, if that is still to do, and fills `columns`.
  void weigh(const DataFiles& files, const ColumnWishes& wishes);
  ListedImages read(const ColumnWishes& wishes, const std::string& pattern) const;
};

// Looks through a data set's folders for tables whose cells match the names of images.
class FoundTables {
 public:
  // The images lie below `root` too, unless --images says otherwise.
  FoundTables(const Folder& root, Opening& opening);

  const Folder& images() const { return images_ ? images_->root() : root_; }
  std::vector<FoundTable> tables;
  std::vector<std::string> unmatched;  // the other tables that were tried
  std::string fault;                   // of the first that could not be read

 private:
  const Folder& root_;
  std::unique_ptr<FolderTree> images_;
  std::optional<ImageIndex> index_;
};

// What the flags ask of a table's columns.
ColumnWishes wishes_of(const Opening& opening);

}  // namespace flatout::inline data

#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/context.h"
#include "data/ignored_files.h"
#include "data/source.h"
#include "data/sources/data_files.h"
#include "data/sources/names.h"
#include "flatout/data.h"

namespace flatout::inline data {

// What a DATA path holds.
struct Dataset {
  std::string kind;                          // for messages, such as "class folders"
  std::shared_ptr<const Source> train;       // everything, if the data has no parts
  std::shared_ptr<const Source> validation;  // null if the data has no such part
  std::shared_ptr<const Source> test;        // likewise

  std::shared_ptr<const Source> evaluation_part() const {
    if (validation) return validation;
    return test ? test : train;
  }
};

// A lone part is the training part.
Dataset dataset_of_parts(std::string kind, std::map<Part, std::shared_ptr<const Source>> parts);

// What the readers of one DATA path share.
struct Opening {
  Context context;
  // Set for data that is only scored, for which the flags in `reading` need not all be meant.
  // Parts other than `evaluation_part()` may then be left null, unless `needs_test` is set too.
  bool one_part = false;
  bool needs_test = false;
  // Names that are classes whatever they look like, such as a lone folder or the label "NA".
  std::set<std::string> known_classes;
  ReadOptions reading;
  bool needs_labels = true;  // false: samples may have an empty class
  IgnoredFiles ignored;
  DataFiles files;

  bool skips_parts() const { return one_part && !needs_test; }
  bool finds_groups() const { return reading.group_column != "none"; }
};

// True for a file that is named like a whole data set rather than an image.
bool has_dataset_name(const std::filesystem::path& path);

// Recognises the layout, and warns of files that are left out. No part that it returns is empty.
Dataset open_dataset(const std::filesystem::path& path, Opening& opening);

}  // namespace flatout::inline data

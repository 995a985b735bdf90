#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/sources/tables/table_shape.h"

namespace flatout::inline data {

// What a table's columns beside the images mean.
struct LabelColumns {
  enum class Sureness : std::uint8_t {
    no_labels,
    doubtful,  // several columns could be meant
    unlikely,  // the only one left, but it looks like names or measurements
    likely,    // the only one that could be meant
    sure,      // by its title, by a flag, or one for each class
  };

  std::vector<std::string> titles;  // of all the columns; empty ones without a header
  Sureness sureness = Sureness::no_labels;
  std::vector<std::size_t> labels;  // one column, or a column of 0 and 1 for each class
  std::optional<std::size_t> split;
  std::optional<std::size_t> group;
  std::string doubt;         // the refusal, if there are no `labels`
  bool has_several = false;  // `labels` were found to have several 1s in a row

  // As --label-column takes them.
  std::string label_names() const;
  std::string describe() const;
};

struct ColumnWishes {
  std::string label;  // as the flag gives it; one that the table lacks leaves it with no labels
  std::string group;  // likewise
  std::set<std::string> known_classes;
  std::optional<bool> multi_label;
};

// Goes through the whole table.
LabelColumns choose_columns(const TableText& table, const TableShape& shape,
                            const ImageFinder& finder, const ColumnWishes& wishes);

// 1 or 0 for a cell of a column for one class; -1 if it cannot be one.
int mark_in(std::string_view cell);

}  // namespace flatout::inline data

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "data/sources/file_source.h"
#include "data/sources/tables/label_columns.h"
#include "data/sources/tables/label_texts.h"

namespace flatout::inline data {

// A table's rows, with their images found and their labels settled.
struct ListedImages {
  struct Image {
    std::uint64_t path_start;
    std::uint64_t key;  // of its whole path, by `path_key`
    std::uint64_t group;
    const Folder* folder;  // if it was found by its name
    std::uint32_t line;
    std::int32_t label;
    Part part;  // none if neither the table nor its folder tells
  };

  std::string table;
  std::string base;
  std::string paths;  // each ends in a zero byte
  std::vector<Image> images;
  LabelTexts labels;
  std::vector<SkippedFile> lost;
  bool has_tags = false;  // the labels are ids of sets of tags

  std::string_view path_of(const Image& image) const { return &paths[image.path_start]; }
  const std::string& label_of(const Image& image) const { return labels[image.label]; }
  // Adds the image to its part under that class.
  void add_to(FileParts& parts, const Image& image, std::string_view class_id) const;
  // Adds those that have labels, and names the other rows.
  void add_all_to(FileParts& parts, IgnoredFiles& ignored) const;
};

struct RowRules {
  Part part = Part::none;  // of the whole table
  std::set<std::string> known_classes;
  // Finds the class in the label's cell or, without a label column, in the image's path.
  std::string pattern;
  // For a list of paths that was written for us: a row without an image or a class is a mistake.
  bool is_strict = false;
  std::optional<bool> multi_label;
};

// Rejects rows that are malformed or contradict one another.
ListedImages read_rows(const TableText& table, const TableShape& shape, const LabelColumns& columns,
                       const ImageFinder& finder, const RowRules& rules);

// Equal for spellings such as "a/1.jpg" and "./a//1.jpg".
std::uint64_t path_key(const std::string& path);

}  // namespace flatout::inline data
